// Serves pi's read, edit, ls and bash tools over MCP, for the benchmark.
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { createBashTool, createEditTool, createLsTool, createReadTool } from "@mariozechner/pi-coding-agent";

const root = process.argv[2];
const tools = [createReadTool, createEditTool, createLsTool, createBashTool].map((create) => create(root));
const server = new Server({ name: "pi", version: "0" }, { capabilities: { tools: {} } });
server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
  const { content } = await tools.find((tool) => tool.name === params.name).execute("call", params.arguments);
  return { content };
});
await server.connect(new StdioServerTransport());
