// Kills the process once an API has answered a change that is not yet in the file STEPS_SEEN, and matches ONLY_AFTER.
const fs = require("node:fs");

for (const client of [require("node:http"), require("node:https")]) {
  const { request } = client;
  client.request = (...args) => {
    const outgoing = request(...args);
    let step = `${outgoing.method} ${outgoing.path} `;
    const { end } = outgoing;
    // The HTTP client hands over the whole body as it ends the request.
    outgoing.end = (body, ...rest) => {
      // Each run gives itself a new id.
      step += String(body ?? "").replace(/"run":"[^"]*"/, "");
      return end.call(outgoing, body, ...rest);
    };
    return outgoing.on("response", ({ statusCode }) => {
      const isChange = outgoing.method !== "GET" && statusCode < 300;
      if (!isChange || fs.readFileSync(process.env.STEPS_SEEN, "utf8").includes(`${step}\n`)) return;
      if (!new RegExp(process.env.ONLY_AFTER ?? "").test(step)) return;
      fs.appendFileSync(process.env.STEPS_SEEN, `${step}\n`);
      process.kill(process.pid, "SIGKILL");
    });
  };
}
