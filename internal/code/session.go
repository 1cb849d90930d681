package code

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/code/lsp"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/files/workspace"
)

// session is one run of a server. Only the holder of its project's turn uses it.
type session struct {
	*project
	ws      *workspace.Workspace
	program string
	server  *process
	conn    *lsp.Conn
	inbox   *inbox
	mirrors *mirrors
	// allowed is what its sandbox let it read when it started.
	allowed   policy.Allowed
	startedAt time.Time
	answered  bool
	// commandsBefore counts the commands that had run when it started, and lacksModules
	// means that gopls has missed something that a later one may have downloaded.
	commandsBefore int64
	lacksModules   bool

	// loaded holds the header of each file whose package gopls is known to have.
	loaded map[string]string
	embeds embeds

	// style is how diagnostics are had from this server.
	style style
	// publishes means that the server has been seen to push diagnostics.
	publishes bool
	// offers holds the server's capabilities by name.
	offers map[string]json.RawMessage

	open    map[string]*document
	version int // the latest of any document
	// rewound holds the documents that do not show what is on disk.
	rewound map[string]bool
	// generation counts the changes on disk that the server has heard of, and epoch
	// those and the rewinds.
	generation, epoch int
	known             *knowledge
}

func startSession(ctx context.Context, p *project, command []string) (*session, error) {
	s := &session{
		project:        p,
		ws:             p.service.ws,
		program:        filepath.Base(command[0]),
		allowed:        p.service.allowed(),
		startedAt:      time.Now(),
		commandsBefore: p.service.commandsRun.Load(),
		loaded:         make(map[string]string),
		embeds:         make(embeds),
		open:           make(map[string]*document),
	}
	// The mirrors come first, so that nothing can change unseen after the server has read it.
	s.mirrors = p.service.newMirrors(p.language)
	_, err := s.mirrors.update(ctx)
	if err == nil && p.language.Name == "go" {
		s.embeds, err = p.findEmbeds(ctx)
	}
	if err == nil {
		s.server, err = p.service.startProcess(ctx, p.root, slices.Concat(p.language.launcher, command))
	}
	if err != nil {
		s.mirrors.close()
		return nil, err
	}
	s.inbox = newInbox(s.settings(), s.folders())
	s.conn = lsp.Connect(s.server, p.service.Timing.Patience, s.inbox.handle)
	if err := s.initialize(ctx); err != nil {
		defer s.close()
		return nil, s.explain(err)
	}
	return s, nil
}

func (s *session) uri(rel string) string { return lsp.URI(s.ws.At(rel).Abs) }

func (s *session) folders() []lsp.Object {
	return []lsp.Object{{"uri": s.uri(s.root), "name": filepath.Base(s.ws.At(s.root).Abs)}}
}

// settings adds to those of the language what depends on the project.
func (s *session) settings() map[string]any {
	if s.language.Name != "python" || !s.service.LocalServers {
		return s.language.Settings
	}
	for _, dir := range s.service.toolDirs(s.root) {
		for _, environment := range []string{".venv", "venv"} {
			python := filepath.Join(s.ws.At(dir).Abs, environment, "bin", "python")
			if hostpath.Exists(python) {
				return overlaid(lsp.Object{"python": lsp.Object{"pythonPath": python}}, s.language.Settings)
			}
		}
	}
	return s.language.Settings
}

// clientCapabilities takes the formats of a hover, the preferred one first.
const clientCapabilities = `{
	"general": {"positionEncodings": ["utf-16"]},
	"window": {"workDoneProgress": true},
	"workspace": {
		"configuration": true,
		"workspaceFolders": true,
		"didChangeWatchedFiles": {"dynamicRegistration": true, "relativePatternSupport": true}
	},
	"textDocument": {
		"publishDiagnostics": {"versionSupport": true},
		"diagnostic": {"dynamicRegistration": true},
		"documentSymbol": {"hierarchicalDocumentSymbolSupport": true},
		"hover": {"contentFormat": [%q, %q]},
		"definition": {},
		"references": {},
		"rename": {}
	},
	"experimental": {"serverStatusNotification": true}
}`

func (s *session) initialize(ctx context.Context) error {
	var answer struct {
		Capabilities map[string]json.RawMessage
		ServerInfo   struct{ Name string }
	}
	hoverFormats := []any{"plaintext", "markdown"}
	if s.language.garblesPlainHover {
		slices.Reverse(hoverFormats)
	}
	params := lsp.Object{
		"processId":        nil, // ours means nothing inside the sandbox
		"clientInfo":       lsp.Object{"name": "loomtools"},
		"rootUri":          s.uri(s.root),
		"workspaceFolders": s.folders(),
		"capabilities":     json.RawMessage(fmt.Sprintf(clientCapabilities, hoverFormats...)),
	}
	if s.language.Initialization != nil {
		params["initializationOptions"] = s.language.Initialization
	}
	if err := s.conn.Call(ctx, "initialize", params, &answer); err != nil {
		return err
	}
	s.offers = answer.Capabilities
	s.style = styleOf(s.offers)
	if answer.ServerInfo.Name == "rust-analyzer" {
		s.inbox.setLoading(true) // it would answer from a project that it has not read yet
	}
	s.conn.Notify("initialized", lsp.Object{})
	return nil
}

// can reports whether the server has a capability, such as renameProvider.
func (s *session) can(capability string) bool {
	offer := string(s.offers[capability])
	return offer != "" && offer != "false" && offer != "null"
}

// explain adds to the end of a connection how the server ended.
func (s *session) explain(err error) error {
	if errors.Is(err, lsp.ErrEnded) {
		return s.server.howItEnded()
	}
	return err
}

func (s *session) close() {
	s.conn.Close(errors.New("it was stopped"))
	s.server.end()
	s.mirrors.close()
}

// await waits until the server has sent what makes ready true.
func (s *session) await(ctx context.Context, ready func() bool) error {
	for {
		news := s.inbox.news()
		if ready() {
			return nil
		}
		if err := s.conn.Await(ctx, news); err != nil {
			return err
		}
	}
}

// ask sends a request about a place in a file.
func (s *session) ask(ctx context.Context, method string, at spot, extra lsp.Object, result any) error {
	if _, err := s.show(at.path); err != nil {
		return err
	}
	params := lsp.Object{"textDocument": lsp.Object{"uri": s.uri(at.path)}, "position": at.position}
	return s.conn.Call(ctx, method, overlaid(params, extra), result)
}

// isClangd goes by a capability that only clangd has.
func (s *session) isClangd() bool { return s.can("astProvider") }
