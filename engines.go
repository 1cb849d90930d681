package loomtools

import (
	"errors"
	"path/filepath"
	"sync"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/upstream"
	"example.com/loomtools/internal/call/audit"
	"example.com/loomtools/internal/confine/box"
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
)

// openEngines wires the engines together. Each step may use those before it.
func (t *Toolset) openEngines(root string) error {
	t.options.Env = hostpath.OrEnviron(t.options.Env)
	t.options.StateDir = stateDir(t.env(), &t.options)
	if err := t.openWorkspace(root); err != nil {
		return err
	}
	steps := []func() error{
		t.openSandbox,
		t.openAudit,
		t.openGrants,
		t.openHistory,
		t.openIndex,
		t.openDocuments,
		t.openJobs,
		t.openWeb,
		t.openCode,
	}
	for _, open := range steps {
		if err := open(); err != nil {
			return err
		}
	}
	return nil
}

func (t *Toolset) env() hostpath.Env { return t.options.Env }

// realPaths expands the paths that are not empty, and resolves their symlinks.
func (t *Toolset) realPaths(paths ...string) (resolved []string) {
	for _, path := range paths {
		if path != "" {
			resolved = append(resolved, hostpath.Real(t.env().Expand(path)))
		}
	}
	return resolved
}

// ownFiles are loomtools' settings and records, which no tool may write.
func (t *Toolset) ownFiles() []string { return t.realPaths(t.env().ConfigDir(), t.options.Audit) }

func (t *Toolset) openWorkspace(root string) error {
	ws, err := workspace.Open(root, workspace.Options{
		Env:      t.env(),
		StateDir: t.options.StateDir,
		ReadOnly: t.options.ReadOnly,
		Hide:     t.options.Hide,
		Access:   access{t},
		Guarded:  t.ownFiles(),
	})
	if err != nil {
		return err
	}
	t.engines.Workspace = ws
	t.engines.Seen = seen.New()
	ws.Observe(t.engines.Seen.Observe)
	return nil
}

func (t *Toolset) openSandbox() (err error) {
	allowed := t.options.Sandbox
	allowed.AllowRead = withoutDeps(allowed.AllowRead)
	t.engines.Sandbox, err = sandbox.New(sandbox.Config{
		Policy:   allowed,
		Root:     t.Root(),
		ReadOnly: t.options.ReadOnly,
		Hide:     t.options.Hide,
		Protect:  t.ownFiles(),
		Env:      t.env(),
		StateDir: t.options.StateDir,
	})
	if logger := t.options.Logger; err == nil && logger != nil {
		(*box.Box)(t.engines.Sandbox).WarnWith(func(text string) { logger.Warn(text) })
	}
	return err
}

func (t *Toolset) openHistory() error {
	o, e := &t.options, &t.engines
	if o.NoHistory {
		return nil
	}
	e.History = history.Open(e.Workspace, history.Options{StateDir: o.StateDir})
	return nil
}

func (t *Toolset) openDocuments() error {
	// The cache holds code that runs unconfined, so it must lie where no command may write.
	writable := append(t.realPaths(t.options.Sandbox.AllowWrite...), t.Root())
	if !hostpath.WithinAny(t.options.StateDir, writable) {
		t.engines.PDFCache = filepath.Join(t.options.StateDir, "pdf-engine")
	}
	return nil
}

func (t *Toolset) openIndex() error {
	if !t.options.NoIndex {
		t.engines.Index = index.New(t.engines.Workspace)
	}
	return nil
}

func (t *Toolset) openJobs() error {
	e := &t.engines
	e.Jobs = jobs.NewManager(e.Sandbox, t.options.StateDir)
	e.Reach = t.reach()
	e.Shell = sync.OnceValues(func() (string, error) { return jobs.FindShell(t.options.Shell, t.env()) })
	if t.options.Shell == "" {
		return nil
	}
	_, err := e.Shell() // one that the user named is checked at once
	return err
}

func (t *Toolset) openWeb() (err error) {
	e := &t.engines
	e.Oracle = oracle.FromEnv(t.env())
	e.Search, err = search.FromEnv(t.env())
	if err != nil {
		return err
	}
	// The tools on offer never change, so one that could get a host later counts too.
	canAsk := t.options.Ask != nil && !t.options.NeverAsk
	if len(e.Grants.Values()[grants.Net]) > 0 || e.Search != nil || canAsk {
		e.Fetcher = fetch.New((*box.Box)(e.Sandbox).Rules, upstream.New(t.env()))
	}
	return nil
}

func (t *Toolset) openAudit() (err error) {
	if t.options.Audit != "" {
		t.audit, err = audit.Open(t.env().Expand(t.options.Audit), t.options.StateDir, t.env())
	}
	return err
}

// closeEngines also closes a toolset that was opened only in part.
func (t *Toolset) closeEngines() error {
	e := &t.engines
	var errs []error
	if e.Code != nil {
		errs = append(errs, e.Code.Close())
	}
	if e.Jobs != nil {
		e.Jobs.Close()
	}
	if e.Grants != nil {
		errs = append(errs, e.Grants.Close())
	}
	if e.Sandbox != nil {
		errs = append(errs, e.Sandbox.Close())
	}
	e.History.Close()
	e.Index.Close()
	if e.Workspace != nil {
		errs = append(errs, e.Workspace.Close())
	}
	if t.audit != nil {
		errs = append(errs, t.audit.Close())
	}
	return errors.Join(errs...)
}
