package loomtools

import (
	"cmp"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/grants"
	"example.com/loomtools/tool"
)

// GrantKind says what a grant opens.
type GrantKind string

// The kinds of grant, each with the flag that gives it at the start.
const (
	GrantNet   GrantKind = "net"   // --allow-net
	GrantRead  GrantKind = "read"  // --allow-read
	GrantWrite GrantKind = "write" // --allow-write
	GrantDir   GrantKind = "dir"   // --add-dir
	GrantEnv   GrantKind = "env"   // --pass-env
)

// Grant is one thing that is allowed beyond the workspace. Its value is what the
// flag of its kind takes.
type Grant struct {
	Kind  GrantKind `json:"kind"`
	Value string    `json:"value"`
}

// String returns the words that `loomtools allow` takes, quoted for a shell.
func (g Grant) String() string { return g.internal().String() }

func (g Grant) internal() grants.Grant {
	return grants.Grant{Kind: grants.Kind(g.Kind), Value: g.Value}
}

func publicGrant(g grants.Grant) Grant { return Grant{GrantKind(g.Kind), g.Value} }

// Question asks the user for a grant. See [Options.Ask].
type Question struct {
	Grant
	// CallID and Tool are those of the call that needs it.
	CallID string `json:"call_id,omitempty"`
	Tool   string `json:"tool,omitempty"`
	// Command is what the call runs, or else the path or URL that it wants. The
	// model wrote it, so show it as text.
	Command string `json:"command,omitempty"`
	// Text words all that for a person. It holds no control character but newlines.
	Text string `json:"text"`
}

func publicQuestion(q grants.Question) Question {
	return Question{Grant: publicGrant(q.Grant), CallID: q.CallID, Tool: q.Tool, Command: q.Command, Text: q.Text()}
}

// Answer is the user's answer to a [Question].
type Answer int

// The answers.
const (
	// No is remembered until the toolset is closed, and is not asked again.
	No Answer = iota
	// Yes lasts until the toolset is closed.
	Yes
	// Always is also kept for the next toolsets on this workspace.
	Always
)

// Permissions lists and changes grants while toolsets are open. It is for the user's
// side of a program: a tool must not be able to reach it. It is safe for concurrent use.
type Permissions struct {
	root  string
	env   hostpath.Env
	scope interface {
		Apply(grants.Order) (grants.Effect, error)
		Report() (grants.Report, error)
	}
}

// Permissions returns those of this toolset alone.
func (t *Toolset) Permissions() *Permissions {
	return &Permissions{root: t.Root(), env: t.env(), scope: t.engines.Grants}
}

// PermissionsOf returns those of every toolset that is open on the directory root,
// in any process. Of the options, which may be nil, it uses Env and StateDir.
func PermissionsOf(root string, options *Options) *Permissions {
	options = cmp.Or(options, &Options{})
	env := hostpath.OrEnviron(options.Env)
	root = hostpath.Real(env.Expand(root))
	return &Permissions{root: root, env: env, scope: grants.NewStore(stateDir(env, options), root)}
}

// Allow gives a grant to the open toolsets, and returns how many they are. It answers
// a question that waits for it. It fails if none is open, unless always is set,
// which also keeps the grant for later ones.
func (p *Permissions) Allow(g Grant, always bool) (open int, err error) {
	if err := g.internal().Check(p.env, p.root); err != nil {
		return 0, tool.AsError(err)
	}
	source := grants.Ordered
	if always {
		source = grants.Always
	}
	effect, err := p.apply(grants.Allow, g, source)
	if err == nil && effect.Open == 0 && !always {
		return 0, fault.New(fault.NotFound, "No loomtools is open on %s", p.root).
			WithHint("Name its workspace with -w, or pass --always to keep the grant for when one is.")
	}
	return effect.Open, err
}

// Revoke takes a grant back, wherever it came from, and no longer keeps it for always.
// Open connections that it allowed are closed. A command that is running keeps the
// paths and variables that it started with. Revoke fails if there was no such grant.
func (p *Permissions) Revoke(g Grant) error {
	effect, err := p.apply(grants.Revoke, g, "")
	if err == nil && !effect.Changed {
		return fault.New(fault.NotFound, "%s is not granted to %s", g, p.root).
			WithHint("`loomtools allow` lists the grants. Name one exactly as it is listed.")
	}
	return err
}

// Deny is the answer No, whether or not a question waits for it. It also revokes the grant.
func (p *Permissions) Deny(g Grant) error {
	_, err := p.apply(grants.Deny, g, "")
	return err
}

func (p *Permissions) apply(action grants.Action, g Grant, source grants.Source) (grants.Effect, error) {
	order := grants.Order{Action: action, Grant: g.internal().Spelled(p.env), Source: source}
	effect, err := p.scope.Apply(order)
	if err == nil && action != grants.Allow && order.Grant != g.internal() {
		// The path may have been made a link since it was granted.
		var asListed grants.Effect
		order.Grant = g.internal()
		asListed, err = p.scope.Apply(order)
		effect.Changed = effect.Changed || asListed.Changed
	}
	if err != nil {
		return effect, tool.AsError(err)
	}
	return effect, nil
}

// PermissionList is the state of a workspace's permissions.
type PermissionList struct {
	// Open is how many toolsets the list is of.
	Open    int       `json:"open"`
	Granted []Granted `json:"granted"`
	// Waiting lists the questions that have no answer yet.
	Waiting []Question `json:"waiting"`
	// Refused lists, oldest first, up to 50 grants that calls lacked in the last day, and still lack.
	Refused []Refused `json:"refused"`
	// Denied lists what the user has said no to.
	Denied []Grant `json:"denied"`
}

// Granted is a grant that is in force.
type Granted struct {
	Grant
	// Source is "flag" (or an option), "answer", "allow" or "always".
	Source string `json:"source"`
}

// Refused is a grant that a call lacked.
type Refused struct {
	Question
	Time time.Time `json:"time"`
}

// List returns what is granted, waiting and refused.
func (p *Permissions) List() (PermissionList, error) {
	report, err := p.scope.Report()
	if err != nil {
		return PermissionList{}, tool.AsError(err)
	}
	return PermissionList{
		Open:    report.Open,
		Granted: convert(report.Granted, func(h grants.Held) Granted { return Granted{publicGrant(h.Grant), string(h.Source)} }),
		Waiting: convert(report.Waiting, publicQuestion),
		Refused: convert(report.Outstanding(), func(r grants.Refusal) Refused { return Refused{publicQuestion(r.Question), r.Time} }),
		Denied:  convert(report.Denied, publicGrant),
	}, nil
}

// convert never returns nil, so that JSON shows an empty list.
func convert[From, To any](items []From, one func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = one(item)
	}
	return converted
}
