// Kills the process once an API has accepted a change that matches KILL_AFTER.
for (const client of [require("node:http"), require("node:https")]) {
  const { request } = client;
  client.request = (...args) => {
    const outgoing = request(...args);
    let step = `${outgoing.method} ${outgoing.path} `;
    const { end } = outgoing;
    // The HTTP client hands over the whole body as it ends the request.
    outgoing.end = (body, ...rest) => {
      step += String(body ?? "");
      return end.call(outgoing, body, ...rest);
    };
    return outgoing.on("response", ({ statusCode }) => {
      const isChange = outgoing.method !== "GET" && statusCode < 300;
      if (isChange && new RegExp(process.env.KILL_AFTER).test(step)) process.kill(process.pid, "SIGKILL");
    });
  };
}
