/** A refusal by Kubernetes or DigitalOcean. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const [FORBIDDEN, NOT_FOUND, CONFLICT, TOO_MANY_REQUESTS] = [403, 404, 409, 429];

/** Undefined if the call is refused with one of these statuses. */
export async function ignoring<T>(statuses: readonly number[], call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (failure) {
    if (failure instanceof ApiError && statuses.includes(failure.status)) return undefined;
    throw failure;
  }
}

export const ifFound = <T>(call: Promise<T>): Promise<T | undefined> => ignoring([NOT_FOUND], call);
