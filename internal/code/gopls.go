package code

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/code/lsp"
	"example.com/loomtools/internal/files/tree"
)

func (s *session) diagnoseProject(ctx context.Context, files []string) (findings, error) {
	// gopls runs the checks of go vet on each package that has an open file.
	for rel := range s.open {
		if !slices.Contains(files, rel) && !s.rewound[rel] {
			s.withdraw(rel)
		}
	}
	found := make(findings)
	vetted := make(map[string]bool)
	for _, rel := range files {
		built, err := s.load(ctx, rel)
		if err != nil {
			return nil, err
		}
		if built {
			found[rel] = nil
			vetted[path.Dir(rel)] = true
		}
	}
	// A name in the root stands for the default build, whether or not there is such a file.
	uris := []string{s.uri(path.Join(s.root, "doc.go"))}
	for _, rel := range files {
		uris = append(uris, s.uri(rel))
	}
	params := lsp.Object{"command": goplsCommand, "arguments": []lsp.Object{{"Files": uris}}}
	if err := s.conn.Call(ctx, "workspace/executeCommand", params, nil); err != nil {
		return nil, err
	}
	manifestIsBroken := false
	s.lacksModules = s.inbox.failure() != ""
	for file, raw := range s.inbox.latest() {
		s.lacksModules = s.lacksModules || slices.ContainsFunc(raw, func(d lsp.Diagnostic) bool {
			return strings.HasPrefix(d.Message, "could not import")
		})
		rel, ok := visible(s.ws, file)
		if !ok {
			continue
		}
		text, err := s.textOf(rel)
		if err != nil {
			continue
		}
		found[rel] = s.convert(rel, text, raw)
		if !vetted[path.Dir(rel)] || !s.language.isSource(rel) {
			found[rel] = slices.DeleteFunc(found[rel], Diagnostic.isWarning)
		}
		manifestIsBroken = manifestIsBroken || s.language.isManifest(rel) && len(found[rel]) > 0
	}
	if failure := s.inbox.failure(); failure != "" && !manifestIsBroken {
		return nil, &lsp.Refusal{Message: words.Shorten(s.withoutHidden(failure), 300)}
	}
	return found, nil
}

// load has gopls find the package of a file, and reports whether it checks that file. Of
// one that it does not, or whose package it has yet to look for, it says as little as of a clean one.
func (s *session) load(ctx context.Context, rel string) (isChecked bool, err error) {
	if s.isSkippedByGo(rel) {
		return false, nil
	}
	text, err := s.textOf(rel)
	if err != nil {
		return false, nil //nolint:nilerr // the server cannot read it either
	}
	header := goHeader(text.Content)
	if known, isLoaded := s.loaded[rel]; isLoaded && known == header {
		return true, nil
	}
	params := lsp.Object{"command": "gopls.list_imports", "arguments": []lsp.Object{{"URI": s.uri(rel)}}}
	err = s.conn.Call(ctx, "workspace/executeCommand", params, nil)
	if _, refused := errors.AsType[*lsp.Refusal](err); refused {
		return false, nil
	}
	if err == nil {
		s.loaded[rel] = strings.Clone(header)
	}
	return err == nil, err
}

// isSkippedByGo reports whether the pattern ./... passes over a file of its module, or
// fails on it because its directory's name cannot be imported.
func (s *session) isSkippedByGo(rel string) bool {
	isUnderscored := func(name string) bool { return name[0] == '_' || name[0] == '.' }
	cannotBeImported := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`!"#$%&'()*,:;<=>?@[\]^{|}`, r) }
	for _, dir := range s.service.upwards(path.Dir(rel)) {
		if dir == s.root || hostpath.Exists(path.Join(s.service.abs(dir), "go.mod")) {
			break
		}
		name := path.Base(s.service.abs(dir))
		if name == "testdata" || name == "vendor" || isUnderscored(name) || strings.ContainsFunc(name, cannotBeImported) {
			return true
		}
	}
	return isUnderscored(path.Base(rel))
}

// goHeader returns the lines that decide which package a file is in, if any: its build
// constraints and its package clause.
func goHeader(text string) string {
	var header string
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "package ") {
			return header + line
		}
		if strings.HasPrefix(line, "//go:build") || strings.HasPrefix(line, "// +build") {
			header += line
		}
	}
	return text
}

// loadNewPackages is for after a change. gopls looks for the package of a new directory only
// when it is asked about a file there, and until then misses its errors and its references.
func (s *session) loadNewPackages(ctx context.Context, diff tree.Diff) error {
	const fewerThanARestart = 20
	touched := slices.Concat(diff.Added, diff.Changed, diff.Removed)
	if slices.ContainsFunc(touched, s.language.isManifest) {
		clear(s.loaded)
	}
	for _, rel := range diff.Removed {
		delete(s.loaded, rel)
	}
	for _, rel := range touched {
		if s.language.isSource(rel) && s.service.within(rel, s.root) {
			s.embeds.read(s.service, rel)
		}
	}
	files := onePerPackage(s.ownOnly(slices.Clone(diff.Added)))
	if len(files) > fewerThanARestart {
		return errRestart
	}
	changed := onePerPackage(s.ownOnly(slices.Clone(diff.Changed))) // one may have been empty until now
	for _, rel := range append(files, changed[:min(len(changed), fewerThanARestart)]...) {
		if _, err := s.load(ctx, rel); err != nil {
			return err
		}
	}
	return nil
}

// onePerPackage picks the file of each directory that is the least likely to be for another
// system, as x_windows.go is: the one with the shortest name.
func onePerPackage(files []string) []string {
	shortest := make(map[string]string)
	for _, rel := range files {
		if other, found := shortest[path.Dir(rel)]; !found || len(rel) < len(other) {
			shortest[path.Dir(rel)] = rel
		}
	}
	return slices.Sorted(maps.Values(shortest))
}
