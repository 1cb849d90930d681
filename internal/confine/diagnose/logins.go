package diagnose

import (
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"example.com/loomtools/internal/base/hostpath"
)

// A login is a credential that a program reads without saying so. Where it is
// hidden, the program only complains that the user is not logged in.
type login struct {
	says symptom
	// variable, if set, names the place instead of path, which is below the home directory.
	variable, path string
}

var logins = []login{
	{symptom{"unable to locate credentials", "the config profile ("}, "AWS_SHARED_CREDENTIALS_FILE", ".aws"},
	{symptom{"gh auth login"}, "", ".config/gh"},
	{symptom{"glab auth login"}, "", ".config/glab-cli"},
	{symptom{"gcloud auth login", "default credentials"}, "", ".config/gcloud"},
	{symptom{"az login"}, "", ".azure"},
	{symptom{"current-context is not set", "the server localhost:8080 was refused", "no configuration has been provided"}, "KUBECONFIG", ".kube"},
	{symptom{"docker login", "no basic auth credentials"}, "", ".docker"},
	{symptom{"ENEEDAUTH", "E401", "ERR_PNPM_FETCH_401"}, "", ".npmrc"},
	{symptom{"cargo login"}, "", ".cargo/credentials.toml"},
	{symptom{"permission denied (publickey", "host key verification failed"}, "", ".ssh"},
	{symptom{"could not read username for"}, "", ".git-credentials"},
	{symptom{"could not read username for", "401 unauthorized"}, "NETRC", ".netrc"},
	{symptom{"no password supplied"}, "", ".pgpass"},
}

// missedLogins names the hidden credential of a program that says it has none.
func (q *inquiry) missedLogins() {
	for _, l := range logins {
		if !q.all.shows(l.says) {
			continue
		}
		path := q.Policy.Env.Get(l.variable)
		if !filepath.IsAbs(path) {
			path = q.Policy.Env.Expand("~/" + l.path)
		}
		path = hostpath.Real(path)
		if q.Policy.IsCredential(path) {
			q.add(q.credential(path))
		}
	}
}

// failedQuery matches what Node says when its own resolver fails. That one gives up
// before it has sent a question for the supervisor to overhear.
var failedQuery = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\bquery[A-Z]\w* (?:ECONNREFUSED|ETIMEOUT|ESERVFAIL) ([\w.-]+)`)
})

func (q *inquiry) failedQueries() {
	if !strings.Contains(q.Output, "query") {
		return
	}
	for _, match := range failedQuery().FindAllStringSubmatch(q.Output, maxTold) {
		q.add(q.LookedUp(match[1]))
	}
}
