// Package secret recognises secrets by their names, and keeps their values out
// of what is shown or logged.
package secret

import (
	"net/url"
	"slices"
	"strings"
)

// IsSetting reports whether a variable is one of loomtools' own settings.
func IsSetting(name string) bool {
	return name == "ORACLE_URL" || name == "ORACLE_MODEL" || name == "ORACLE_API_KEY" ||
		slices.ContainsFunc([]string{"LOOM_", "GOOGLE_CSE_", "SERPER_", "BRAVE_", "SEARXNG_"},
			func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// IsName reports whether a variable or a field looks as if it holds a secret.
func IsName(name string) bool {
	name = strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	parts := []string{
		"TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY", "API_KEY", "ACCESS_KEY",
		"PRIVATE_KEY", "AUTHORIZATION",
	}
	for _, part := range parts {
		if strings.Contains(name, part) {
			return true
		}
	}
	return slices.ContainsFunc([]string{"_KEY", "_KEYS", "_PAT", "_PASS", "_PWD", "_AUTH", "_DSN"},
		func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// InURL returns the password of the first URL in value that has one, or "".
func InURL(value string) string {
	if !strings.Contains(value, "@") {
		return ""
	}
	// A variable may hold a list, a prefix such as jdbc:, or a password that is
	// not escaped, and url.Parse takes none of them.
	for _, rest := range strings.Split(value, "://")[1:] {
		authority := rest[:strings.IndexAny(rest+"/", "/ \n")]
		_, password, _ := strings.Cut(authority[:max(0, strings.LastIndexByte(authority, '@'))], ":")
		if decoded, err := url.PathUnescape(password); err == nil {
			password = decoded
		}
		if password != "" {
			return password
		}
	}
	return ""
}

// IsDistinctive reports whether a value is long enough to be redacted from any
// text. Shorter values are often flags, and would blot out ordinary words.
func IsDistinctive(value string) bool { return len(value) >= 6 }

// Values returns the secrets of an environment.
func Values(env []string) (values []string) {
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		value = strings.TrimSpace(value)
		if !IsName(name) {
			value = InURL(value)
		}
		if IsDistinctive(value) || value != "" && IsSetting(name) {
			values = append(values, value)
		}
	}
	return values
}

// Mark stands in for a secret.
const Mark = "[redacted]"

// Redactor replaces each of the values, also in the form it takes in a URL.
func Redactor(values ...string) *strings.Replacer {
	values = slices.Clone(values)
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, value := range values {
		if value != "" {
			pairs = append(pairs, value, Mark, url.QueryEscape(value), Mark)
		}
	}
	return strings.NewReplacer(pairs...)
}

// WithoutLogins removes the name and the password from each URL in value.
func WithoutLogins(value string) string {
	parts := strings.Split(value, "://")
	for i := 1; i < len(parts); i++ {
		authority := parts[i][:strings.IndexAny(parts[i]+"/", "/ \n")]
		parts[i] = parts[i][strings.LastIndexByte(authority, '@')+1:]
	}
	return strings.Join(parts, "://")
}
