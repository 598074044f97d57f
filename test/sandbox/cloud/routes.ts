export interface ApiRequest {
  /** What the `*` parts of the route matched. */
  params: string[];
  query: URLSearchParams;
  body: unknown;
}

/** Keyed like "GET /v2/domains/*". A handler gives the status and the body. */
export type Routes = Record<string, (request: ApiRequest) => [number, object?] | Promise<[number, object?]>>;

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function refuseIf(condition: unknown, message: string): void {
  if (condition) throw new ApiError(422, message);
}

export function found<T>(value: T | undefined | false): T {
  if (!value) throw new ApiError(404, "The resource you requested could not be found.");
  return value;
}

/** The page that the request asks for. */
export function pageOf({ query }: ApiRequest, name: string, items: unknown[]): [number, object] {
  const [size, number] = [Math.min(Number(query.get("per_page") ?? 20), 200), Number(query.get("page") ?? 1)];
  const links = items.length > size * number ? { pages: { next: `?page=${number + 1}&per_page=${size}` } } : {};
  return [200, { [name]: items.slice(size * (number - 1), size * number), links, meta: { total: items.length } }];
}

/** For a list that fits the first page. */
export const page = (name: string, items: unknown[]): [number, object] => [
  200,
  { [name]: items, links: {}, meta: { total: items.length } },
];
