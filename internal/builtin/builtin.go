package builtin

import (
	"example.com/loomtools/internal/code"
	"example.com/loomtools/internal/confine/grants"
	"example.com/loomtools/internal/files/seen"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/find/index"
	"example.com/loomtools/internal/history"
	"example.com/loomtools/internal/run/jobs"
	"example.com/loomtools/internal/web/fetch"
	"example.com/loomtools/internal/web/oracle"
	"example.com/loomtools/sandbox"
	"example.com/loomtools/search"
	"example.com/loomtools/tool"
)

// Engines is what the tools work with. Those that are not configured are nil.
type Engines struct {
	Workspace *workspace.Workspace
	Seen      *seen.Files
	Index     *index.Index
	Grants    *grants.Set
	Sandbox   *sandbox.Sandbox
	Jobs      *jobs.Manager
	Shell     func() (string, error)
	Reach     Reach
	Session   jobs.Session
	History   *history.History
	Search    *search.Client
	Fetcher   *fetch.Fetcher
	Oracle    *oracle.Client
	Code      *code.Service
	// OffersCode reports whether a text may point to the code tool.
	OffersCode func() bool
	// PDFCache is where the PDF engine keeps its machine code, or empty.
	PDFCache string
	repeats  repeats
}

// Entry is a tool, and what policy needs to know of it.
type Entry struct {
	tool.Tool
	// Writes means that it changes files through a transaction, and RunsCommands
	// that the sandbox decides what it can change.
	Writes, RunsCommands bool
	// Needs names the setting that is missing, if one is.
	Needs string
	// Yields means that it is newer than the first release, so a custom tool may have its name.
	Yields bool
}

// All returns every built-in tool. Those that write files ask approver, if there is one.
func All(e *Engines, approver Approver) []Entry {
	w := writer{e, approver}
	unless := func(configured bool, setting string) string {
		if configured {
			return ""
		}
		return setting
	}
	return []Entry{
		{Tool: readFile(e)},
		{Tool: listFiles(e)},
		{Tool: grepFiles(e)},
		{Tool: editFile(w), Writes: true},
		{Tool: writeFile(w), Writes: true},
		{Tool: applyPatch(w), Writes: true},
		{Tool: codeTool(e), Yields: true},
		{Tool: rename(w), Writes: true, Yields: true, Needs: e.Code.NoServers()},
		{Tool: undo(w), Writes: true, Needs: unless(e.History != nil, "the history, which --no-history turns off")},
		{Tool: bash(e), RunsCommands: true},
		{Tool: job(e), RunsCommands: true},
		{Tool: webSearch(e), Needs: unless(e.Search != nil, searchSetting(e))},
		{Tool: webFetch(e), Needs: unless(e.Fetcher != nil, "--allow-net HOST, or web_search")},
		{Tool: askOracle(e), Needs: unless(e.Oracle != nil, "ORACLE_URL and ORACLE_MODEL, or LOOM_SERVER_URL")},
	}
}
