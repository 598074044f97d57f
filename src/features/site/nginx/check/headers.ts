// Finds directives that give a response other headers than their author would expect.
import { differenceBy } from "lodash";
import { allIn, hasDirective, type Directive } from "../syntax";
import type { NginxProblem } from "./grammar";

const nameOf = ({ values }: Directive): string => values[0]?.toLowerCase();

/** Warns of lost headers: a block with its own add_header inherits no add_header from the enclosing blocks. */
export function* checkLostHeaders(block: readonly Directive[], inherited: Directive[] = []): Iterable<NginxProblem> {
  const own = block.filter(({ name }) => name === "add_header");
  const inherits = own.length === 0 || hasDirective(block, "add_header_inherit");
  const lost = inherits ? [] : differenceBy(inherited, own, nameOf);
  if (lost.length > 0) {
    const names = lost.map(({ values, line }) => `${values[0]} of line ${line}`).join(", ");
    const text = `a block with its own add_header inherits none, so this block loses ${names}. Repeat that here.`;
    yield { directive: own[0], text, isWarningOnly: true };
  }
  for (const { block: inner } of block) if (inner) yield* checkLostHeaders(inner, own.length > 0 ? own : inherited);
}

/** A published file's modification time is a hash of its bytes, so directives that rely on that time misbehave. */
export function* checkFileDates(block: readonly Directive[]): Iterable<NginxProblem> {
  const all = allIn(block);
  const why = "a published file's date is a hash and not a real time, so";
  for (const directive of all) {
    const [name, first] = [directive.name, directive.values.at(0)?.toLowerCase()];
    if (name === "if_modified_since" && first === "before") {
      yield { directive, text: `${why} a changed file could get a 304. Remove the line: the ETag does its job.` };
    } else if (name === "expires" && first === "modified") {
      yield { directive, text: `${why} the expiry date would be decades ago. Remove the word modified.` };
    } else if (name === "autoindex" && first === "on" && !hasDirective(all, "autoindex_localtime")) {
      const fix =
        "Have your build write the list, or add `autoindex_localtime off;` to say that the dates do not matter.";
      yield { directive, text: `${why} the list would show wrong dates. ${fix}` };
    }
  }
}
