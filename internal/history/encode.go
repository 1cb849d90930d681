package history

import (
	"encoding/hex"
	"encoding/json"
	"slices"
	"strconv"
)

// A command waits while each of its writes is noted in the journal, and encoding/json
// would take a tenth of that time. These write just what it would, as a test shows.

func appendTouchLine(text []byte, t *touch) []byte {
	text = appendChangeFields(append(text, `{"touch":{`...), &t.change)
	text = appendFlag(text, `,"settled":`, t.Settled)
	return append(text, "}}"...)
}

func appendChanges(text []byte, changes []change) []byte {
	const usualLength = 280
	text = append(slices.Grow(text, usualLength*len(changes)), '[')
	for i := range changes {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendChangeFields(append(text, '{'), &changes[i])
		text = append(text, '}')
	}
	return append(text, ']')
}

func appendChangeFields(text []byte, c *change) []byte {
	text = appendName(append(text, `"path":`...), c.Path)
	text = appendState(text, `,"before":`, &c.Before)
	text = appendState(text, `,"after":`, &c.After)
	text = appendNumber(text, `,"class":`, int64(c.Class))
	text = appendFlag(text, `,"fresh":`, c.Fresh)
	text = appendNumber(text, `,"heard":`, c.Heard)
	text = appendFlag(text, `,"sole":`, c.Sole)
	if c.CopyOf != "" {
		text = appendName(append(text, `,"copy_of":`...), c.CopyOf)
	}
	return text
}

func appendState(text []byte, key string, s *state) []byte {
	if *s == (state{}) {
		return text
	}
	text = append(append(text, key...), `{"kind":`...)
	text = strconv.AppendInt(text, int64(s.Kind), 10)
	text = appendFlag(text, `,"any_mode":`, s.AnyMode)
	text = appendNumber(text, `,"mode":`, int64(s.Mode))
	if s.IsHashed() {
		text = hex.AppendEncode(append(text, `,"hash":"`...), s.Hash[:])
		text = append(text, '"')
	}
	if s.Target != "" {
		text = appendName(append(text, `,"target":`...), s.Target)
	}
	if s.Inode != 0 {
		text = strconv.AppendUint(append(text, `,"inode":`...), s.Inode, 10)
	}
	text = appendNumber(text, `,"size":`, s.Size)
	text = appendNumber(text, `,"mtime":`, s.Mtime)
	text = appendNumber(text, `,"uid":`, int64(s.UID))
	text = appendNumber(text, `,"gid":`, int64(s.GID))
	if s.Attrs != "" {
		text = appendAny(append(text, `,"attrs":`...), s.Attrs)
	}
	text = appendFlag(text, `,"linked":`, s.Linked)
	text = appendFlag(text, `,"fifo":`, s.FIFO)
	return append(text, '}')
}

func appendFlag(text []byte, key string, isSet bool) []byte {
	if !isSet {
		return text
	}
	return append(append(text, key...), "true"...)
}

func appendNumber(text []byte, key string, n int64) []byte {
	if n == 0 {
		return text
	}
	return strconv.AppendInt(append(text, key...), n, 10)
}

func appendName(text []byte, n name) []byte {
	for _, b := range []byte(n) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' || b == '<' || b == '>' || b == '&' {
			return appendAny(text, n)
		}
	}
	return append(append(append(text, '"'), n...), '"')
}

func appendAny[T ~string](text []byte, value T) []byte {
	encoded, _ := json.Marshal(value) // any string can be written
	return append(text, encoded...)
}
