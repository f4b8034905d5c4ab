export const eventsView = () => null;
