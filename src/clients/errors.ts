/** A refusal by Kubernetes or DigitalOcean, or their silence. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly retryAfterSeconds?: number,
  ) {
    super(message);
  }
}

export const [NO_ANSWER, FORBIDDEN, NOT_FOUND, CONFLICT, TOO_MANY_REQUESTS] = [0, 403, 404, 409, 429];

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
