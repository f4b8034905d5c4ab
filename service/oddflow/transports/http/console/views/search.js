export const searchView = () => null;
