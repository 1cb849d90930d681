// Runs a command through one of the official TypeScript clients, and accepts every question.
//
//   node elicit.cjs sdk|client VERSION COMMAND URL
//   node elicit.cjs sdk|client VERSION COMMAND PROGRAM ARGS…
const [library, version, command, target, ...args] = process.argv.slice(2);

/** @returns {object} the classes of the chosen library, and its name for an elicitation. */
function load() {
  if (library === "client") {
    return {
      ...require("@modelcontextprotocol/client"),
      ...require("@modelcontextprotocol/client/stdio"),
      elicitation: "elicitation/create",
    };
  }
  return {
    ...require("@modelcontextprotocol/sdk/client/index.js"),
    ...require("@modelcontextprotocol/sdk/client/stdio.js"),
    ...require("@modelcontextprotocol/sdk/client/streamableHttp.js"),
    elicitation: require("@modelcontextprotocol/sdk/types.js").ElicitRequestSchema,
  };
}

/** @returns {Promise<void>} */
async function main() {
  const { Client, StdioClientTransport, StreamableHTTPClientTransport, elicitation } = load();
  const transport = target.startsWith("http://")
    ? new StreamableHTTPClientTransport(new URL(target))
    : new StdioClientTransport({ command: target, args });

  // The older library always proposes its latest version, and takes any that it knows.
  const send = transport.send.bind(transport);
  transport.send = (message, options) => {
    if (message.method === "initialize") message.params.protocolVersion = version;
    return send(message, options);
  };
  let spoken = "";
  const setVersion = transport.setProtocolVersion?.bind(transport);
  transport.setProtocolVersion = (agreed) => {
    spoken = agreed;
    setVersion?.(agreed);
  };

  const mode = version >= "2026-07-28" ? { pin: version } : "legacy";
  const client = new Client(
    { name: "test", version: "1" },
    { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } },
  );
  client.setRequestHandler(elicitation, async (request) => {
    console.log("asked", request.params.message);
    return { action: "accept", content: {} };
  });
  await client.connect(transport);
  console.log("speaks", spoken);
  const result = await client.callTool({ name: "bash", arguments: { command } });
  console.log("got", result.content[0].text);
  await client.close();
}

main();
