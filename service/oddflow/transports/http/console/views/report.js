export const reportView = () => null;
