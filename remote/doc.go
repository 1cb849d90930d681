// Package remote works with a workspace on another machine. loomtools runs beside
// the files, and only calls and their outcomes cross the network.
//
// [Dial] returns a [Client], which has the methods of a local toolset, so that an
// agent's loop, package modelapi and package mcpserver work on either. [Server] is
// the far side, which `loomtools serve -w` runs. Its routes are in docs/openapi.yaml.
//
// # Terms
//
// A session is what the server keeps for one client: its jobs, its undo and the
// files that it has seen. It outlives a connection, and ends when the client closes
// it or has not been heard from for a while.
//
// A key names one request that changes something. The server runs it once, however
// often it is sent, which is what makes trying again safe.
package remote
