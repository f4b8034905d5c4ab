export const peerRuling = () => null;
