import { error } from "../../common/findings";
import { messageOf } from "../../common/values";
import { refusal } from "./diagnostics";

/** For an answer that the run cannot do without. A failure names the question and the cause. */
export function lookUp<T>(key: string, what: string, answer: Promise<T>): Promise<T> {
  return answer.catch((failure: unknown) => {
    throw refusal(
      error("look-up-failed", key, `could not look up ${what}. ${messageOf(failure).replace(/\s+/g, " ")}`),
    );
  });
}
