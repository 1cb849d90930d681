package remote

import (
	"context"
	"io"
	"iter"

	"example.com/loomtools"
	"example.com/loomtools/tool"
)

// Tools is what a *[loomtools.Toolset] and a *[Client] have in common. Take it, or a
// part of it, where either will do.
type Tools interface {
	Root() string
	Definitions() []tool.Definition
	Status() []loomtools.Status
	Lookup(name string) (tool.Tool, bool)

	Execute(ctx context.Context, call tool.Call) tool.Outcome
	ExecuteAll(ctx context.Context, calls []tool.Call) []tool.Outcome
	Stream(ctx context.Context, calls iter.Seq[tool.Call]) iter.Seq[tool.Outcome]

	History(ctx context.Context) ([]loomtools.HistoryEntry, error)
	HistoryPage(ctx context.Context, query loomtools.HistoryQuery) (*loomtools.HistoryPage, error)
	WriteDiff(ctx context.Context, w io.Writer, e loomtools.HistoryEntry) error
	WriteNetDiff(ctx context.Context, w io.Writer, options loomtools.DiffOptions) (*loomtools.NetDiff, error)
	Compare(ctx context.Context, options loomtools.CompareOptions) (*loomtools.Comparison, error)
	Undo(ctx context.Context, options loomtools.UndoOptions) (*loomtools.UndoResult, error)

	Download(ctx context.Context, w io.Writer, options loomtools.DownloadOptions) error
	Upload(ctx context.Context, r io.Reader, options loomtools.UploadOptions) (*loomtools.Uploaded, error)

	Close() error
}

var (
	_ Tools = (*loomtools.Toolset)(nil)
	_ Tools = (*Client)(nil)
)
