package code

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/code/syntax"
	"example.com/loomtools/internal/files/workspace"
)

// longestSurvey is when a look at everything gives what it has. The servers keep their work,
// so the next one gets further.
const longestSurvey = 80 * time.Second

// survey gathers all the diagnostics below a path.
type survey struct {
	collection
	service *Service
	scope   workspace.Path
}

// Present returns all the diagnostics of a file, or of the source files below a directory.
// It is an error if nothing there could be checked.
func (s *Service) Present(ctx context.Context, scope workspace.Path) (Report, error) {
	files := []string{scope.Rel}
	if scope.Kind == workspace.Dir {
		items, err := s.list(ctx, scope.Rel, nil)
		if err != nil {
			return Report{}, err
		}
		files = nil
		for _, item := range items {
			files = append(files, item.Path)
		}
	}
	v := survey{service: s, scope: scope}
	limited, cancel := context.WithTimeout(ctx, longestSurvey)
	defer cancel()
	byProject, reasons := v.group(files)
	served := make(map[string]bool)
	if p := s.ownerOf(scope.Rel); p != nil && p.language.rereadsManifest && p.language.isManifest(scope.Rel) {
		byProject[p] = nil // its errors come with those of any file
		served[scope.Rel] = true
	}
	for _, p := range slices.SortedFunc(maps.Keys(byProject), byRoot) {
		err := v.askProject(limited, p, byProject[p])
		for _, rel := range byProject[p] {
			served[rel] = err == nil
		}
		if err != nil && limited.Err() == nil {
			reasons = append(reasons, p.explain(err))
		}
	}
	v.checkSyntax(limited, slices.DeleteFunc(files, func(rel string) bool { return served[rel] }))
	if err := ctx.Err(); err != nil {
		return Report{}, err
	}
	if limited.Err() != nil {
		v.Pending = true
		v.leaveOut("Not all could be checked in %v. Ask again, or narrow it with path.", longestSurvey)
	}
	if !v.checked && !v.Pending {
		reasons = append(reasons, fault.New(fault.Unavailable, "Nothing in %s can be checked", describe(scope)))
		return Report{}, fault.From(reasons[0]).WithHint("Build it or run its tests instead.")
	}
	for _, reason := range reasons {
		v.leaveOut("%s So some files had at most a syntax check.", sentence(reason))
	}
	return v.report(), nil
}

// group sorts source files by project, and says why the others have none.
func (v *survey) group(files []string) (byProject map[*project][]string, reasons []error) {
	byProject = make(map[*project][]string)
	byKind := make(map[string]*project)
	for _, rel := range files {
		if v.service.languageOf(rel) == nil {
			continue
		}
		kind := path.Join(path.Dir(rel), path.Ext(rel))
		p, known := byKind[kind]
		if !known {
			var err error
			p, err = v.service.projectOf(rel)
			if err != nil {
				reasons = append(reasons, err)
			}
			byKind[kind] = p
		}
		if p != nil {
			byProject[p] = append(byProject[p], rel)
		}
	}
	return byProject, reasons
}

func (v *survey) askProject(ctx context.Context, p *project, files []string) error {
	found := make(findings)
	err := p.with(ctx, func(s *session) error {
		clear(found)
		s.renewKnowledge()
		for _, batch := range s.batches(files) {
			s.closeOldest(maxOpen)
			part, err := s.diagnose(ctx, batch)
			if err != nil {
				return err
			}
			s.known.learn(batch, part)
			maps.Copy(found, part)
			if s.style == wholeProject && v.scope.Kind == workspace.Dir {
				continue // it covers the default build, as go vet does
			}
			if note := s.noteUnchecked(batch); note != "" {
				v.leaveOut("%s", note)
			}
		}
		return nil
	})
	v.checked = v.checked || err == nil
	for rel, diagnostics := range found {
		if v.service.within(rel, v.scope.Rel) || p.language.isManifest(rel) {
			v.Diagnostics = append(v.Diagnostics, diagnostics...)
		}
	}
	if err != nil {
		return err
	}
	if p.language.caveat != "" {
		v.leaveOut("%s", p.language.caveat)
	}
	if v.scope.Rel == everywhere || v.scope.Rel == "." && len(v.service.trees()) == 1 {
		v.service.dropOverdue(p)
	}
	return nil
}

// batches divides files into what is asked about at once. gopls needs one file of each package.
func (s *session) batches(files []string) [][]string {
	if s.style != wholeProject {
		return slices.Collect(slices.Chunk(files, maxOpen/4))
	}
	return [][]string{onePerPackage(files)}
}

// dropOverdue forgets a pending answer that a fuller one has overtaken.
func (s *Service) dropOverdue(by checker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.overdue[by]; c != nil {
		c.superseded.Store(true)
		delete(s.overdue, by)
	}
}

// checkSyntax checks the files that no server has. In a directory those are only its source
// files: its data files can be anything, and broken on purpose.
func (v *survey) checkSyntax(ctx context.Context, files []string) {
	s := v.service
	unchecked := 0
	for _, rel := range files {
		if v.scope.Kind == workspace.Dir && s.languageOf(rel) == nil || ctx.Err() != nil {
			continue
		}
		text, err := readSource(s.ws, rel)
		checker, found := syntax.For(rel, text, text)
		if err != nil || !found {
			unchecked++
			continue
		}
		diagnostics, err := s.syntax.diagnose(ctx, checker, rel, text)
		v.syntaxErrors = append(v.syntaxErrors, diagnostics...)
		v.checked = v.checked || err == nil
		if err != nil {
			unchecked++
		}
		if err != nil && !errors.Is(err, errUnchecked) {
			v.leaveOut("%s could not check the syntax: %s", checker.Program, sentence(err))
		}
	}
	if unchecked > 0 {
		v.leaveOut("%s could not be checked at all.", words.Count(unchecked, "file"))
	}
}
