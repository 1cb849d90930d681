package code

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/code/lsp"
	"example.com/loomtools/internal/content/textfile"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
)

const (
	// maxSource is the size of the largest file that a server is shown.
	maxSource = 16 << 20
	// maxOpen is how many documents stay open between two pieces of work.
	maxOpen = 200
)

// document is a file whose text the server has from us, and does not read from the disk.
type document struct {
	text    *lsp.Text
	version int
	epoch   int // when it was last sent
}

// decode returns a file as UTF-8 without a BOM, which is how servers take it.
func decode(rel string, data []byte) (string, error) {
	if len(data) > maxSource {
		return "", fault.New(fault.TooLarge, "%s is larger than %s", rel, words.Size(maxSource))
	}
	codec, _ := textfile.Detect(data, "") // only a label can be refused
	if codec.IsBinary(data) {
		return "", fault.New(fault.Invalid, "%s is a binary file", rel)
	}
	text, err := codec.Decode(data)
	return string(text), err
}

// indexed counts a file's lines as its server does. The protocol ends a line at a lone CR,
// but gopls, clangd and rust-analyzer do not.
func indexed(rel, content string) *lsp.Text {
	switch path.Ext(rel) {
	case ".go", ".rs", ".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx":
		return lsp.NewText(content)
	}
	return lsp.NewTextWithCR(content)
}

// readSource reads a file under the path rules, so a hidden one is refused.
func readSource(ws *workspace.Workspace, rel string) (string, error) {
	resolved, err := ws.Resolve(rel)
	if err != nil {
		return "", err
	}
	data, err := ws.ReadFile(resolved)
	if err != nil {
		return "", err
	}
	return decode(rel, data)
}

// visible returns the workspace's name for a file that a server has named, and false if it
// is hidden or lies in no root.
func visible(ws *workspace.Workspace, file string) (string, bool) {
	resolved, err := ws.ResolveInRoots(file)
	return resolved.Rel, err == nil && resolved.Kind == workspace.File
}

// show opens a file in the server, unless it is open.
func (s *session) show(rel string) (*lsp.Text, error) {
	if d := s.open[rel]; d != nil {
		return d.text, nil
	}
	text, err := readSource(s.ws, rel)
	if err != nil {
		return nil, err
	}
	s.send(rel, text)
	return s.open[rel].text, nil
}

// textOf returns a file as the server sees it.
func (s *session) textOf(rel string) (*lsp.Text, error) {
	if d := s.open[rel]; d != nil {
		return d.text, nil
	}
	text, err := readSource(s.ws, rel)
	return indexed(rel, text), err
}

// send makes text the server's view of a file.
func (s *session) send(rel, text string) {
	if s.open[rel] != nil && s.isClangd() {
		s.withdraw(rel) // clangd would first answer from the headers as they were
	}
	s.version++
	s.inbox.expect(s.ws.At(rel).Abs, s.version)
	wasOpen := s.open[rel] != nil
	s.open[rel] = &document{text: indexed(rel, text), version: s.version, epoch: s.epoch}
	identifier := lsp.Object{"uri": s.uri(rel), "version": s.version}
	if !wasOpen {
		identifier["languageId"] = s.language.idOf(rel)
		identifier["text"] = text
		s.conn.Notify("textDocument/didOpen", lsp.Object{"textDocument": identifier})
		return
	}
	params := lsp.Object{"textDocument": identifier, "contentChanges": []lsp.Object{{"text": text}}}
	s.conn.Notify("textDocument/didChange", params)
}

// withdraw closes a document, so that the server goes by the disk again.
func (s *session) withdraw(rel string) {
	delete(s.open, rel)
	s.inbox.expect(s.ws.At(rel).Abs, 0)
	s.conn.Notify("textDocument/didClose", lsp.Object{"textDocument": lsp.Object{"uri": s.uri(rel)}})
}

// closeOldest leaves at most keep documents open.
func (s *session) closeOldest(keep int) {
	if len(s.open) <= keep {
		return
	}
	byAge := func(a, b string) int { return cmp.Compare(s.open[a].version, s.open[b].version) }
	for _, rel := range slices.SortedFunc(maps.Keys(s.open), byAge)[:len(s.open)-keep] {
		s.withdraw(rel)
	}
}

// sync tells the server of every change on disk since it was last told.
func (s *session) sync(ctx context.Context) error {
	if !isSameAllowed(s.allowed, s.service.allowed()) {
		return errRestart
	}
	if err := s.awaitUnversioned(ctx); err != nil {
		return err
	}
	s.closeOldest(maxOpen)
	diff, err := s.mirrors.update(ctx)
	touched := slices.Concat(diff.Added, diff.Changed, diff.Removed)
	if err != nil && len(touched) > 0 {
		return errors.Join(errRestart, err) // the mirrors would not name these changes again
	}
	if err != nil {
		return err
	}
	mayHaveModules := s.lacksModules && s.service.commandsRun.Load() != s.commandsBefore
	if mayHaveModules || s.embeds.haveChanged(s.service) || slices.ContainsFunc(touched, s.needsRestart) {
		return errRestart
	}
	if len(touched) > 0 {
		s.generation++
		s.announce(diff)
		s.changeView(touched, func(rel string) {
			s.known.noteChange(rel, s.open[rel])
			s.refresh(rel)
		})
		if err := s.catchUp(ctx, diff); err != nil {
			return errors.Join(errRestart, err) // as above
		}
	}
	return s.await(ctx, s.inbox.isReady)
}

// catchUp does what a server needs, beyond being told, to take in changes.
func (s *session) catchUp(ctx context.Context, diff tree.Diff) error {
	switch s.style { //nolint:exhaustive // the others need nothing
	case tsserver:
		return s.reloadTSServer(ctx, diff)
	case wholeProject:
		return s.loadNewPackages(ctx, diff)
	}
	return nil
}

// needsRestart picks the changes that servers take in late, on timers of their own.
func (s *session) needsRestart(rel string) bool {
	if s.language.isLibrary(rel) {
		return true
	}
	isSettings := s.language.isManifest(rel) && !s.language.isSource(rel) && !s.language.rereadsManifest
	dir := path.Dir(rel)
	return (isSettings || s.language.isLock(rel)) && (s.service.within(dir, s.root) || s.service.within(s.root, dir))
}

func (s *session) announce(diff tree.Diff) {
	var events []lsp.Object
	for i, paths := range [][]string{diff.Added, diff.Changed, diff.Removed} {
		for _, rel := range paths {
			events = append(events, lsp.Object{"uri": s.uri(rel), "type": i + 1})
		}
	}
	s.conn.Notify("workspace/didChangeWatchedFiles", lsp.Object{"changes": events})
}

// changeView begins an epoch, in which change alters what the server sees of each file.
func (s *session) changeView(files []string, change func(rel string)) {
	s.epoch++
	for _, rel := range files {
		change(rel)
	}
	if len(files) > 1 {
		s.epoch++ // what it publishes for the first may not yet reflect the last
	}
}

// refresh brings a document, if it is open, in line with the disk.
func (s *session) refresh(rel string) {
	if s.open[rel] == nil {
		return
	}
	text, err := readSource(s.ws, rel)
	if err != nil {
		s.withdraw(rel)
		return
	}
	s.send(rel, text)
}
