export const casework = () => null;
