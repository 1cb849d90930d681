// Package gitconfig tells whether a change to a git configuration file is
// harmless: whether it leaves alone all that can make git run code, or read
// settings from another file.
//
// It has a parser of its own, which follows git's rules byte for byte. A parser
// that split one line differently from git would let a setting through unseen.
package gitconfig

import (
	"bytes"
	"errors"
	"strings"
)

var errSyntax = errors.New("it is not a valid git configuration")

// setting is one assignment. Its section and key are in lower case.
type setting struct {
	section, subsection, key, value string
}

// name is how git config calls the setting.
func (s setting) name() string {
	if s.subsection == "" {
		return s.section + "." + s.key
	}
	return s.section + "." + s.subsection + "." + s.key
}

type parser struct {
	rest []byte
	done bool
}

// next returns the next byte. CRLF, and the end of the file, read as a newline.
func (p *parser) next() byte {
	if len(p.rest) == 0 {
		p.done = true
		return '\n'
	}
	if bytes.HasPrefix(p.rest, []byte("\r\n")) {
		p.rest = p.rest[1:]
	}
	c := p.rest[0]
	p.rest = p.rest[1:]
	return c
}

func (p *parser) skipLine() {
	_, p.rest, _ = bytes.Cut(p.rest, []byte("\n"))
}

func isSpace(c byte) bool   { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }
func isLetter(c byte) bool  { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isKeyByte(c byte) bool { return isLetter(c) || '0' <= c && c <= '9' || c == '-' }

func parse(file []byte) (settings []setting, err error) {
	if bytes.IndexByte(file, 0) >= 0 { // git would cut a name short there
		return nil, errSyntax
	}
	p := &parser{rest: bytes.TrimPrefix(file, []byte("\ufeff"))}
	var current setting
	for !p.done && err == nil {
		switch c := p.next(); {
		case isSpace(c):
		case c == '#' || c == ';':
			p.skipLine()
		case c == '[':
			var header string
			header, err = p.header()
			current.section, current.subsection, _ = strings.Cut(header, ".")
		case isLetter(c):
			current.key, current.value, err = p.assignment(c)
			settings = append(settings, current)
		default:
			err = errSyntax
		}
	}
	return settings, err
}

// header reads up to the closing bracket, and returns "section" or "section.subsection".
func (p *parser) header() (string, error) {
	var name []byte
	c := p.next()
	for ; isKeyByte(c) || c == '.'; c = p.next() {
		name = append(name, c)
	}
	name = bytes.ToLower(name)
	if c == ']' && len(name) > 0 {
		return string(name), nil
	}
	if !isSpace(c) {
		return "", errSyntax
	}
	for isSpace(c) && c != '\n' {
		c = p.next()
	}
	if c != '"' {
		return "", errSyntax
	}
	name = append(name, '.')
	for c = p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' {
			return "", errSyntax
		}
		name = append(name, c)
	}
	if p.next() != ']' {
		return "", errSyntax
	}
	return string(name), nil
}

func (p *parser) assignment(first byte) (key, value string, err error) {
	var name []byte
	c := first
	for ; isKeyByte(c); c = p.next() {
		name = append(name, c)
	}
	for c == ' ' || c == '\t' {
		c = p.next()
	}
	switch c {
	case '\n':
		value = "true"
	case '=':
		value, err = p.value()
	default:
		err = errSyntax
	}
	return strings.ToLower(string(name)), value, err
}

var escapes = map[byte]string{'\n': "", 't': "\t", 'b': "\b", 'n': "\n", '\\': `\`, '"': `"`}

func (p *parser) value() (string, error) {
	var value, spaces []byte
	quoted := false
	for {
		c := p.next()
		switch {
		case c == '\n' && quoted:
			return "", errSyntax
		case c == '\n':
			return string(value), nil
		case !quoted && (c == '#' || c == ';'):
			p.skipLine()
			return string(value), nil
		case !quoted && isSpace(c):
			if len(value) > 0 {
				spaces = append(spaces, c)
			}
			continue
		}
		value = append(value, spaces...)
		spaces = nil
		switch c {
		case '"':
			quoted = !quoted
		case '\\':
			meant, known := escapes[p.next()]
			if !known {
				return "", errSyntax
			}
			value = append(value, meant...)
		default:
			value = append(value, c)
		}
	}
}
