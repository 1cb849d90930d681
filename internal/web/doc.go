// Package web holds no code. The packages below it make the requests that
// loomtools itself sends. Commands reach the network through the sandbox instead.
//
//   - service calls JSON services, with bounds, retries and redaction.
//   - oracle asks a second model.
//   - fetch gets a page from an allowed host, and turns it into Markdown.
//
// # Terms
//
// An endpoint is the URL of a service together with its keys. The server is a
// loomtools server (package proxy), which holds the keys for its clients.
//
// A failure is transient if another try may succeed, and permanent otherwise.
// A budget is the time that all the tries of one request may take together.
package web
