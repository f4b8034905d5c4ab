// What the browser remembers. The token lasts as long as the tab; the name and the time zone stay.

export const session = {
  refused: false, // the service wants a token, and has not had a good one

  get token() {
    return sessionStorage.getItem("oddflow-token") ?? "";
  },
  set token(token) {
    sessionStorage.setItem("oddflow-token", token);
  },
  get author() {
    return localStorage.getItem("author") ?? "";
  },
  set author(name) {
    localStorage.setItem("author", name);
  },
  get usesUtc() {
    return localStorage.getItem("oddflow-zone") === "utc";
  },
  set usesUtc(utc) {
    localStorage.setItem("oddflow-zone", utc ? "utc" : "local");
  },
};
