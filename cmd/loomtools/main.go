// Command loomtools runs an AI coding agent's tools: from the command line, as an
// MCP server, or as an HTTP server.
package main

import (
	"os"

	"example.com/loomtools/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
