package toolchain

import (
	"encoding/xml"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/secret"
)

// MavenSettings is what matters here of a settings.xml.
type MavenSettings struct {
	// LocalRepository is "" for the usual one.
	LocalRepository string
	// Repositories holds the URLs of the mirrors and of the active profiles.
	Repositories   []string
	MirrorsCentral bool
	HasProxy       bool
}

func newXMLDecoder(text string) *xml.Decoder {
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = charset.NewReaderLabel
	return decoder
}

// ParseMavenSettings reads a settings.xml. One that is malformed sets nothing.
func ParseMavenSettings(text string, env hostpath.Env) (settings MavenSettings) {
	var file struct {
		LocalRepository string `xml:"localRepository"`
		Mirrors         []struct {
			URL     string `xml:"url"`
			Of      string `xml:"mirrorOf"`
			Blocked bool   `xml:"blocked"`
		} `xml:"mirrors>mirror"`
		Profiles []struct {
			ID           string   `xml:"id"`
			ByDefault    bool     `xml:"activation>activeByDefault"`
			Repositories []string `xml:"repositories>repository>url"`
			Plugins      []string `xml:"pluginRepositories>pluginRepository>url"`
		} `xml:"profiles>profile"`
		Active  []string   `xml:"activeProfiles>activeProfile"`
		Proxies []struct{} `xml:"proxies>proxy"`
	}
	if newXMLDecoder(text).Decode(&file) != nil {
		return settings
	}
	expand := func(value string) string {
		return os.Expand(strings.TrimSpace(value), func(name string) string {
			if name == "user.home" {
				return filepath.Dir(MavenHome(env))
			}
			return env.Get(strings.TrimPrefix(name, "env."))
		})
	}
	settings.LocalRepository = expand(file.LocalRepository)
	settings.HasProxy = len(file.Proxies) > 0
	for _, mirror := range file.Mirrors {
		if !mirror.Blocked {
			settings.Repositories = append(settings.Repositories, expand(mirror.URL))
			settings.MirrorsCentral = settings.MirrorsCentral || coversCentral(mirror.Of)
		}
	}
	for _, profile := range file.Profiles {
		if profile.ByDefault || slices.Contains(file.Active, profile.ID) {
			for _, link := range slices.Concat(profile.Repositories, profile.Plugins) {
				settings.Repositories = append(settings.Repositories, expand(link))
			}
		}
	}
	return settings
}

func coversCentral(mirrorOf string) bool {
	names := strings.Fields(strings.ReplaceAll(mirrorOf, ",", " "))
	has := func(name string) bool { return slices.Contains(names, name) }
	return (has("*") || has("external:*") || has("central")) && !has("!central")
}

// PublicMavenSettings returns a settings.xml without its logins, proxies, comments
// and secret properties. Mirrors and profiles stay, since builds depend on them.
func PublicMavenSettings(text string) string {
	const empty = "<settings/>"
	var out strings.Builder
	decoder := newXMLDecoder(text)
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && strings.Contains(out.String(), "<") {
			return out.String()
		}
		if err != nil {
			return empty
		}
		switch token := token.(type) {
		case xml.StartElement:
			name := token.Name.Local
			if name != "servers" && name != "proxies" && !secret.IsName(strings.ReplaceAll(name, ".", "_")) {
				out.WriteString("<" + name + ">")
			} else if decoder.Skip() != nil {
				return empty
			}
		case xml.EndElement:
			out.WriteString("</" + token.Name.Local + ">")
		case xml.CharData:
			isSpace := strings.Trim(string(token), " \t\r\n\ufeff") == ""
			if !isSpace {
				_ = xml.EscapeText(&out, []byte(secret.WithoutLogins(string(token)))) // a builder cannot fail
			}
		}
	}
}
