package egress

import (
	"fmt"
	"net"

	"example.com/loomtools/internal/base/hostpath"
)

// Variables returns the NAME=value pairs that lead the programs of an environment
// to a proxy. hostsAreOpen says that some host is allowed already.
func Variables(env hostpath.Env, proxy net.Addr, hostsAreOpen bool) []string {
	// Servers print 0.0.0.0 as their address. Not every program understands a range.
	const direct = "localhost,127.0.0.1,::1,0.0.0.0,127.0.0.0/8"
	url := "http://" + proxy.String()
	host, port, _ := net.SplitHostPort(proxy.String())
	// Java reads no proxy from the environment, and reaches loopback directly by default.
	java := fmt.Sprintf("-Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]s -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]s",
		host, port)
	pairs := []string{
		"HTTP_PROXY=" + url, "http_proxy=" + url,
		"HTTPS_PROXY=" + url, "https_proxy=" + url,
		"NO_PROXY=" + direct, "no_proxy=" + direct,
		"NODE_USE_ENV_PROXY=1",
		// An .npmrc may name the user's own proxy, which commands cannot reach.
		"npm_config_proxy=" + url, "npm_config_https_proxy=" + url,
		env.Extended("MAVEN_OPTS", java+" -Daether.connector.http.useSystemProperties=true"),
		env.Extended("GRADLE_OPTS", java),
	}
	if hostsAreOpen { // every JVM announces this variable, so it is not set in vain
		pairs = append(pairs, env.Extended("JAVA_TOOL_OPTIONS", java))
	}
	return pairs
}
