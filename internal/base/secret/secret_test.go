package secret

import (
	"slices"
	"strings"
	"testing"
)

func TestIsName(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "GITHUB_TOKEN client_secret PGPASSWORD OPENAI_API_KEY AWS_ACCESS_KEY_ID x-api-key MYSQL_PWD Authorization",
		false: "PATH PWD OLDPWD KEYMAP MONKEY GIT_AUTHOR_NAME GIT_CONFIG_KEY_0 XAUTHORITY",
	} {
		for name := range strings.FieldsSeq(names) {
			if IsName(name) != want {
				t.Errorf("IsName(%s) = %v", name, !want)
			}
		}
	}
}

func TestInURL(t *testing.T) {
	for value, want := range map[string]string{
		"postgres://u:pw@db/x":            "pw",
		"redis://:p%40w@db":               "p@w",
		"postgres://u:p%w#@d@db/x":        "p%w#@d",
		"jdbc:mysql://u:pw@db/x":          "pw",
		"https://a/x,https://u:pw@b/y":    "pw",
		"--index-url https://u:pw@b -q":   "pw",
		"ssh://git@host:22/x":             "",
		"https://host:8080/@scope/x":      "",
		"git@host:x.git":                  "",
		"http://host:80 mail@example.com": "",
	} {
		if got := InURL(value); got != want {
			t.Errorf("InURL(%q) = %q, want %q", value, got, want)
		}
	}
}

func TestRedaction(t *testing.T) {
	values := Values([]string{"A_TOKEN=abc/def", "B_TOKEN=abc/def+more", "USE_TOKEN=true", "LOOM_SERVER_TOKEN=zq", "LOOM_SERVER_URL=http://host", "DB=x://u:hunter2@h", "PATH=/usr/bin"})
	if want := []string{"abc/def", "abc/def+more", "zq", "hunter2"}; !slices.Equal(values, want) {
		t.Errorf("Values = %q, want %q", values, want)
	}
	got := Redactor(append(values, "")...).Replace("abc/def+more ?k=abc%2Fdef true")
	if want := Mark + " ?k=" + Mark + " true"; got != want {
		t.Errorf("redacted to %q, want %q", got, want)
	}
}
