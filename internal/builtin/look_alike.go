package builtin

import (
	"strconv"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/files/workspace"
)

// noteRealName says when a path was reached by a name that only looks like its
// own. A command would not find it by that name.
func (p *page) noteRealName(path workspace.Path) {
	if path.LookAlike {
		p.note("The real name is %s, which a command needs exactly.", words.Shorten(strconv.QuoteToASCII(path.Rel), 300))
	}
}

// withRealName is noteRealName for a text that is already finished.
func (s shown) withRealName(path workspace.Path) shown {
	if !path.LookAlike {
		return s
	}
	var p page
	p.body.WriteString(s.text)
	p.noteRealName(path)
	added := p.shown()
	return shown{added.text, append(s.notes, added.notes...)}
}
