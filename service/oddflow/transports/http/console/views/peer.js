export const peerView = () => null;
