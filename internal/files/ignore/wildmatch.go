package ignore

import "strings"

// Wildmatch matches as git does: byte by byte, with no braces, and with **
// special only as a whole component. It never takes exponential time, since
// only the latest star of each kind is ever retried.
func Wildmatch(pattern, text string) bool {
	p, t := 0, 0
	starP, starT := -1, 0 // after the last *, and where its match ends
	deepP, deepT := -1, 0 // the same for the last **/
	for p < len(pattern) || t < len(text) {
		if p < len(pattern) && pattern[p] == '*' {
			start := p
			for p < len(pattern) && pattern[p] == '*' {
				p++
			}
			whole := p-start > 1 && (start == 0 || pattern[start-1] == '/')
			switch {
			case whole && p == len(pattern):
				return true
			case whole && pattern[p] == '/':
				p++
				deepP, deepT = p, t
				starP = -1
			default:
				starP, starT = p, t
			}
			continue
		}
		if p < len(pattern) && t < len(text) {
			if size, ok := matchOne(pattern[p:], text[t]); ok {
				p, t = p+size, t+1
				continue
			}
		}
		if starP >= 0 && starT < len(text) && text[starT] != '/' {
			starT++
			p, t = starP, starT
			continue
		}
		slash := strings.IndexByte(text[deepT:], '/')
		if deepP < 0 || slash < 0 {
			return false
		}
		deepT += slash + 1
		p, t = deepP, deepT
		starP = -1
	}
	return true
}

// matchOne matches the first element of pattern against b, and returns its size.
func matchOne(pattern string, b byte) (size int, ok bool) {
	switch pattern[0] {
	case '?':
		return 1, b != '/'
	case '\\':
		return 2, len(pattern) > 1 && pattern[1] == b
	case '[':
		size, ok = matchClass(pattern, b)
		return size, ok && b != '/'
	}
	return 1, pattern[0] == b
}

func matchClass(pattern string, b byte) (size int, ok bool) {
	i := 1
	negated := i < len(pattern) && (pattern[i] == '!' || pattern[i] == '^')
	if negated {
		i++
	}
	previous := -1 // the byte that a range could start from
	for first := i; i < len(pattern); i++ {
		c := pattern[i]
		switch {
		case c == ']' && i > first:
			return i + 1, ok != negated
		case c == '-' && previous >= 0 && i+1 < len(pattern) && pattern[i+1] != ']':
			i++
			if pattern[i] == '\\' && i+1 < len(pattern) {
				i++
			}
			ok = ok || previous <= int(b) && b <= pattern[i]
			previous = -1
			continue
		case strings.HasPrefix(pattern[i:], "[:"):
			if inner, _, closed := strings.Cut(pattern[i+2:], "]"); closed && strings.HasSuffix(inner, ":") {
				ranges, known := namedClasses[inner[:len(inner)-1]]
				if !known {
					return 0, false
				}
				for ; ranges != ""; ranges = ranges[2:] {
					ok = ok || ranges[0] <= b && b <= ranges[1]
				}
				i += 2 + len(inner)
				previous = -1
				continue
			}
		case c == '\\' && i+1 < len(pattern):
			i++
			c = pattern[i]
		}
		ok = ok || c == b
		previous = int(c)
	}
	return 0, false
}

// NamedClass returns a POSIX class, such as "digit", as pairs of first and last byte.
func NamedClass(name string) (bounds string, known bool) {
	bounds, known = namedClasses[name]
	return bounds, known
}

var namedClasses = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "\t\t  ", "cntrl": "\x00\x1f\x7f\x7f",
	"digit": "09", "graph": "!~", "lower": "az", "print": " ~",
	"punct": "!/:@[`{~", "space": "\t\n\r\r  ", "upper": "AZ", "xdigit": "09AFaf",
}
