import { API_URL } from "./world";

/** Hands the arguments of a `cloud` command to the fake DigitalOcean. Gives its answer as JSON, if it has one. */
export async function askCloud(args: string[]): Promise<string | undefined> {
  const response = await fetch(`${API_URL}/sandbox/control`, { method: "POST", body: JSON.stringify(args) });
  const { result, message } = (await response.json()) as { result?: unknown; message?: string };
  if (!response.ok) throw new Error(message);
  return JSON.stringify(result, null, 2);
}
