package code

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/code/lsp"
	"example.com/loomtools/internal/content/textfile"
	"example.com/loomtools/internal/files/workspace"
)

// Renaming is a rename that has been worked out, and not yet made.
type Renaming struct {
	// Symbol is the qualified name of what is renamed.
	Symbol string
	// Places counts the names that change.
	Places int
	// Left lists the source files in which the old name will still stand. It may be another
	// symbol's there, but also a use that the server does not see.
	Left []string

	oldName, newName string
	files            map[string]*renamedFile
}

type renamedFile struct {
	text         *lsp.Text // as the server saw it
	replacements []replacement
}

type replacement struct {
	start, end int
	text       string
}

// Rename works out the renaming of a symbol.
func (s *Service) Rename(ctx context.Context, q Query, newName string) (*Renaming, error) {
	if len(newName) > longestName {
		return nil, fault.New(fault.Invalid, "new_name is longer than %d bytes", longestName).WithHint("Give one name.")
	}
	if names := identifiers(newName); len(names) != 1 || names[0] != strings.TrimPrefix(newName, "#") {
		return nil, fault.New(fault.Invalid, "new_name must be one name, not %q", words.Shorten(newName, 100)).
			WithHint("Leave out its qualifiers.")
	}
	t, err := s.locate(ctx, q)
	if err != nil {
		return nil, err
	}
	if t.name == newName {
		return nil, fault.New(fault.Invalid, "%s has that name already", t.label)
	}
	if err := checkNewName(s.languageOf(t.path), t.kind, newName); err != nil {
		return nil, err
	}
	r := &Renaming{Symbol: t.label, oldName: t.name, newName: newName}
	var owner *project
	err = s.at(ctx, t.path, func(session *session) error {
		owner = session.project
		return session.rename(ctx, t, r)
	})
	if fault.Is(err, fault.Unavailable) {
		return nil, fault.From(err).WithHint("Use grep and apply_patch.")
	}
	if err != nil {
		return nil, err
	}
	if err := r.addUsesElsewhere(ctx, owner, t); err != nil {
		return nil, fault.Prefix("Its uses in other projects cannot be renamed", err)
	}
	if err := r.settle(); err != nil {
		return nil, err
	}
	r.Left, err = r.filesLeft(ctx, owner)
	return r, err
}

func (r *Renaming) filesLeft(ctx context.Context, owner *project) ([]string, error) {
	files, err := owner.service.mentioning(ctx, everywhere, owner.language.Extensions, []string{r.oldName})
	return slices.DeleteFunc(files, func(rel string) bool {
		f := r.files[rel]
		return f != nil && len(occurrences(f.text.Content, r.oldName)) <= len(f.replacements)
	}), err
}

func (s *session) rename(ctx context.Context, t target, r *Renaming) error {
	if err := cmp.Or(s.needs("renameProvider", "rename"), s.prepare(ctx, t)); err != nil {
		return err
	}
	generation := s.generation
	var answer lsp.WorkspaceEdit
	err := s.ask(ctx, "textDocument/rename", t.spot, lsp.Object{"newName": r.newName}, &answer)
	if refusal, ok := errors.AsType[*lsp.Refusal](err); ok {
		return fault.New(fault.Invalid, "%s will not rename %s: %s", s.program, t.label, refusal.Message)
	}
	if err != nil {
		return err
	}
	byURI, onlyText := answer.ByURI()
	if !onlyText {
		return fault.New(fault.Invalid, "Renaming %s would move files", t.label).WithHint("Use apply_patch.")
	}
	r.files = make(map[string]*renamedFile)
	for uri, edits := range byURI {
		rel, ok := visible(s.ws, lsp.Path(uri))
		if !ok || s.language.isLibrary(rel) {
			return fault.New(fault.Denied, "Renaming %s would change a library, or a file that is out of reach", t.label)
		}
		text, err := s.textOf(rel)
		if err != nil {
			return err
		}
		for _, edit := range edits {
			r.add(rel, text, replacement{text.Offset(edit.Range.Start), text.Offset(edit.Range.End), edit.NewText})
		}
	}
	if len(r.files) == 0 {
		return fault.New(fault.Invalid, "%s found nothing to rename at %s", s.program, t.label).
			WithHint("It may be declared outside the workspace.")
	}
	uses, err := s.usesLeftOut(ctx, t, func(rel string) bool { return r.files[rel] != nil })
	if err != nil {
		return err
	}
	for _, use := range uses {
		text, err := s.textOf(use.path)
		if err != nil {
			return err
		}
		r.addUse(use, text)
	}
	// The files that are not open were read after the answer, and must still be what the server read.
	if err := s.sync(ctx); err != nil || s.generation == generation {
		return err
	}
	return errChanged
}

func (r *Renaming) add(rel string, text *lsp.Text, edit replacement) {
	if r.files[rel] == nil {
		r.files[rel] = &renamedFile{text: text}
	}
	r.files[rel].replacements = append(r.files[rel].replacements, edit)
}

func (r *Renaming) addUse(use spot, text *lsp.Text) {
	start := text.Offset(use.position)
	r.add(use.path, text, replacement{start, min(start+len(r.oldName), len(text.Content)), r.newName})
}

// addUsesElsewhere adds the files of other projects that the symbol's own server did not know.
func (r *Renaming) addUsesElsewhere(ctx context.Context, owner *project, t target) error {
	uses, err := owner.usesElsewhere(ctx, t)
	if err != nil {
		return err
	}
	done := maps.Clone(r.files)
	for _, use := range uses {
		if done[use.path] != nil {
			continue
		}
		if r.files[use.path] == nil {
			content, err := readSource(owner.service.ws, use.path)
			if err != nil {
				return err
			}
			r.files[use.path] = &renamedFile{text: indexed(use.path, content)}
		}
		r.addUse(use, r.files[use.path].text)
	}
	return nil
}

// settle orders the replacements, and refuses any that would change more than a name.
func (r *Renaming) settle() error {
	for rel, f := range r.files {
		slices.SortStableFunc(f.replacements, func(a, b replacement) int { return cmp.Or(a.start-b.start, a.end-b.end) })
		f.replacements = slices.Compact(f.replacements)
		end := 0
		for _, edit := range f.replacements {
			if edit.start < end || edit.end < edit.start || !r.changesOnlyTheName(f.text.Content[edit.start:edit.end], edit.text) {
				return fault.New(fault.Conflict, "The server wants to change more than the name at %s:%d, so nothing was changed",
					rel, f.text.LineNumber(f.text.Position(edit.start))).WithHint("Use code action=references and apply_patch.")
			}
			end = edit.end
		}
		r.Places += len(f.replacements)
	}
	return nil
}

// changesOnlyTheName also takes what a language needs to keep the old name beside the new, as in
// {old: new} and "new as old", and the name that an import is given.
func (r *Renaming) changesOnlyTheName(before, after string) bool {
	if strings.ReplaceAll(before, r.oldName, r.newName) == after || before == "#"+r.oldName && after == r.newName {
		return true
	}
	for _, name := range identifiers(after) {
		if name != r.oldName && name != r.newName && name != "as" {
			return false
		}
	}
	return (before == r.oldName || before == "") && !strings.ContainsAny(after, "\r\n")
}

// Paths returns the files that change, in order.
func (r *Renaming) Paths() []string { return slices.Sorted(maps.Keys(r.files)) }

// Plan puts the renaming into a transaction.
func (r *Renaming) Plan(tx *workspace.Tx) error {
	for _, rel := range r.Paths() {
		resolved, err := tx.Resolve(rel, true)
		if err != nil {
			return err
		}
		old, err := tx.Read(resolved)
		if err != nil {
			return err
		}
		data, err := r.files[rel].apply(old.Data, r.newName)
		if err != nil {
			return fault.Prefix(rel, err)
		}
		if err := tx.Put(resolved.Rel, old.With(data)); err != nil {
			return err
		}
	}
	return nil
}

func (f *renamedFile) apply(data []byte, newName string) ([]byte, error) {
	codec, _ := textfile.Detect(data, "") // only a label can be refused
	before, err := codec.Decode(data)
	if err != nil {
		return nil, err
	}
	if string(before) != f.text.Content {
		return nil, errChanged
	}
	if err := codec.CheckAddition(data, newName); err != nil {
		return nil, fault.From(err).WithHint("Choose a name in ASCII.")
	}
	var after []byte
	copied := 0
	for _, edit := range f.replacements {
		after = append(after, before[copied:edit.start]...)
		after = append(after, edit.text...)
		copied = edit.end
	}
	return codec.Encode(append(after, before[copied:]...))
}
