package diagnose

import (
	"slices"
	"strings"
	"unicode"
)

// symptom is a set of ways to word one failure. A phrase matches in any case. An
// errno's name matches in capitals only: FileNotFoundError is no ENOTFOUND.
type symptom []string

var (
	saysReadOnly = symptom{"read-only file system", "EROFS"}
	saysDenied   = symptom{"permission denied", "operation not permitted", "EACCES", "EPERM"}
	saysBusy     = symptom{"device or resource busy", "EBUSY"}
	saysMissing  = symptom{"no such file", "ENOENT", "cannot connect", "does not appear to be a git repository"}
	saysRefused  = symptom{"connection refused", "ECONNREFUSED", "failed to connect", "couldn't connect"}
	saysSpecial  = symptom{"can only add regular files", "unsupported file type"} // git, of a hidden file
	saysSocket   = symptom{"socket", "listen", "connect", "urlopen", "dial "}
	saysOffline  = symptom{
		"network is unreachable", "not resolve host", "n't resolve host", "temporary failure in name resolution",
		"temporary failure resolving", "name or service not known", "no such host", "dial tcp: lookup",
		"EAI_AGAIN", "ENOTFOUND", "ENETUNREACH",
	}
	saysBrokenPipe   = symptom{"broken pipe", "EPIPE"}
	saysDatagram     = symptom{"write udp", "sendto", "send epipe", "dgram", "datagram"}
	saysNoRepository = symptom{"fatal: not a git repository (or any"}
	saysNoProgram    = symptom{"not found", "no such file"}
	saysUnsignedGPG  = symptom{"gpg failed to sign the data"}
	saysUnsignedSSH  = symptom{"error: couldn't load public key", "error: no private key found", "error: load key"}
	saysChromium     = symptom{
		"no usable sandbox", "failed to move to new namespace", "suid sandbox helper",
		"setuid sandbox is not running as root", "sandbox/linux/services/credentials.cc", "fatal:credentials.cc",
		"running as root without --no-sandbox", "failed to create headless user data directory",
	}
)

// evidence is a command's output, or a line of it.
type evidence struct{ text, lower string }

func newEvidence(text string) evidence { return evidence{text, strings.ToLower(text)} }

func (e evidence) shows(symptoms ...symptom) bool {
	return slices.ContainsFunc(slices.Concat(symptoms...), func(sign string) bool {
		if sign[0] == 'E' {
			return hasWord(e.text, sign)
		}
		return strings.Contains(e.lower, sign)
	})
}

func hasWord(text, word string) bool {
	inWord := func(i int) bool {
		if i < 0 || i >= len(text) {
			return false
		}
		return text[i] == '_' || unicode.IsLetter(rune(text[i])) || unicode.IsDigit(rune(text[i]))
	}
	for at := 0; ; at++ {
		i := strings.Index(text[at:], word)
		if i < 0 {
			return false
		}
		at += i
		if !inWord(at-1) && !inWord(at+len(word)) {
			return true
		}
	}
}
