// Finds the directives of web.nginx that apply to each path of web.proxy.
import { locationsOf, type ProxyConfig } from "./proxy";
import { type Directive, isRegexLocation, type Match, matchOf, tryParseNginx } from "./syntax";

export function isSameLocation(directive: Directive, { modifier, path }: Match): boolean {
  const own = matchOf(directive);
  return directive.name === "location" && own.path === path && (own.modifier || "^~") === modifier;
}

/** One nginx location of a web.proxy entry. The path /graphql has two: `= /graphql` and `^~ /graphql/`. */
export interface ProxiedLocation extends Match {
  /** The entry's position in web.proxy. */
  readonly index: number;
  /** The user's own location in web.nginx with the same modifier and path, if there is one. */
  readonly written?: Directive;
  /** The location that `block` comes from. It is `written`, or else the prefix location with the entry's path. */
  readonly source?: Directive;
  readonly block: readonly Directive[];
}

export function proxiedLocations(top: readonly Directive[], proxies: readonly ProxyConfig[]): ProxiedLocation[] {
  return proxies.flatMap((entry, index) =>
    locationsOf(entry).map((match) => {
      const written = top.find((one) => isSameLocation(one, match));
      const source = written ?? top.find((one) => isSameLocation(one, { modifier: "^~", path: entry.path ?? "" }));
      // The copy omits nested locations that nginx would reject: all in an exact location, non-regex ones in a prefix.
      const fits = (one: Directive): boolean =>
        one.name !== "location" || (match.modifier !== "=" && isRegexLocation(one));
      return { ...match, index, written, source, block: written?.block ?? source?.block?.filter(fits) ?? [] };
    }),
  );
}

/**
 * Appends copies of `location ^~ /graphql` for both locations of the entry /graphql. The original stays, because it
 * also covers files such as /graphql-docs. Nesting would not do, since `if`, `return` and `rewrite` are not inherited.
 */
export function withCopiesForProxy(nginx: string, proxies: readonly ProxyConfig[]): string {
  const copies = proxiedLocations(tryParseNginx(nginx) ?? [], proxies)
    .filter(({ written, source }) => source && !written)
    .map(({ modifier, path, block }) => {
      const body = block.map(({ start, end }) => nginx.slice(start, end + 1)).join(" ");
      return `\nlocation ${modifier} ${path} { ${body} }`;
    });
  return nginx + copies.join("");
}
