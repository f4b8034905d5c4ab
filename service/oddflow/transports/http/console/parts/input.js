// Whether input is flowing. A quiet console means nothing if it is not.

import { ago, secondsSince, zoned } from "../core/times.js";
import { bytes, duration } from "../core/words.js";
import { figure } from "./basics.js";

const SILENT_SECONDS = 600;
const BEHIND_BYTES = 5e6;

export function inputState({ flows, last_input: last }) {
  const behind = flows.followed.reduce((sum, each) => sum + each.behind_bytes, 0);
  const problem = flows.followed.find((each) => each.problem && !each.is_awaited)?.problem ?? flows.problem;
  if (problem) return { tone: "bad", text: "Input has a problem", word: "Problem", note: problem };
  if (behind > BEHIND_BYTES)
    return { tone: "note", text: "Catching up", word: "Catching up", note: `${bytes(behind)} of log to go` };
  if (!last) return { tone: "calm", text: "No input yet", word: "None yet", note: "nothing has come" };
  const note = flows.latest ? `traffic up to ${zoned(flows.latest)}` : `the last record came ${ago(last)}`;
  if (secondsSince(last) < SILENT_SECONDS)
    return { tone: "good", text: "Input is flowing", word: "Flowing", note };
  return { tone: "warn", text: `No input for ${duration(secondsSince(last))}`, word: "Silent", note };
}

export function inputFigure(status, name) {
  const { tone, word, note } = inputState(status);
  return figure(name, word, note, tone);
}

export const followedLog = ({ path, behind_bytes: behind, problem }) =>
  `${path}: ${problem ?? (behind > 0 ? `${bytes(behind)} to go` : "up to date")}`;
