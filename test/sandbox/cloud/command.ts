// The `cloud` command: hands its arguments to the fake DigitalOcean.
import { API_URL } from "./world";

async function main(): Promise<void> {
  const response = await fetch(`${API_URL}/sandbox/control`, {
    method: "POST",
    body: JSON.stringify(process.argv.slice(2)),
  });
  const { result, message } = (await response.json()) as { result?: unknown; message?: string };
  if (!response.ok) {
    console.error(message);
    process.exitCode = 2;
  } else if (result !== undefined) console.log(JSON.stringify(result, null, 2));
}

void main();
