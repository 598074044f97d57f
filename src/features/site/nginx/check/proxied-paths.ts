// Finds the parts of web.nginx that would take requests away from web.proxy, or forward them wrongly.
import { textOf } from "../access-rules";
import type { ProxiedLocation } from "../proxied-locations";
import { allIn, type Directive, matchOf } from "../syntax";
import type { NginxProblem } from "./grammar";

const OWN_ANSWER = /_pass$|^(try_files|return|root|alias|internal)$/;

export function* checkProxiedPaths(block: Directive[], proxied: readonly ProxiedLocation[]): Iterable<NginxProblem> {
  const shared = proxied.flatMap(({ written }) => written ?? []);
  for (const directive of shared) {
    const { modifier, path } = matchOf(directive);
    if (modifier === "") {
      yield { directive, text: `a regex location would win over web.proxy. Write \`location ^~ ${path}\`.` };
    }
  }
  for (const { index, block: own } of proxied) {
    const satisfy = [...own, ...block].find(({ name }) => name === "satisfy");
    for (const directive of own) {
      if (/_pass$|^try_files$/.test(directive.name)) {
        yield { directive, text: "web.proxy answers this path. Remove one of the two." };
      } else if (directive.name === "limit_except" && !admitsNobody(directive, satisfy)) {
        const cause = `for the other methods, nginx would skip the lines that set and check the path for web.proxy[${index}].`;
        const fix = "Keep only `deny all;` in this block, with no `satisfy any`, or apply its rules to every method.";
        yield { directive, text: `${cause} ${fix}` };
      }
    }
  }
  const inProxied = allIn(proxied.flatMap((one) => one.block));
  for (const directive of allIn(block).filter((one) => one.name === "location" && !shared.includes(one))) {
    const isInside =
      inProxied.includes(directive) ||
      proxied.some(({ modifier, path }) => modifier === "^~" && matchOf(directive).path.startsWith(path));
    const names = (directive.block ?? []).map(({ name }) => name);
    const isClosed = names.includes("deny") && !names.includes("allow");
    if (!isInside || isClosed || names.some((name) => OWN_ANSWER.test(name))) continue;
    // `^~ /api/v2` also matches /api/v2-beta, which may belong to the entry /api/.
    const halves = proxied.filter(({ source }) => source === directive);
    const instead = halves.map(({ modifier, path }) => `\`location ${modifier} ${path}\``).join(" and ");
    const fix = instead
      ? `Put its lines in ${instead} instead.`
      : "Give its path an entry in web.proxy too, with the location at the top level, or add `try_files $uri =404;`.";
    yield { directive, text: `this location takes these requests from web.proxy, and serves files. ${fix}` };
  }
}

/** Tells whether a block is only `deny all`, with no `satisfy any` that would let a password get past it. */
const admitsNobody = ({ block = [] }: Directive, satisfy?: Directive): boolean =>
  block.map(textOf).join() === "deny all" && satisfy?.values[0] !== "any";
