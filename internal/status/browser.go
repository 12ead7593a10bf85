package status

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// forBrowsers guards what a browser may load. On loopback it refuses a foreign Host header: a web
// site could otherwise point its own name at 127.0.0.1 and read the answer (DNS rebinding).
func forBrowsers(listen string, bound net.Addr, next http.Handler) http.Handler {
	address, err := netip.ParseAddrPort(bound.String())
	onLoopback, ownName := err == nil && address.Addr().IsLoopback(), hostname(listen)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if host := hostname(r.Host); onLoopback && host != ownName && !isLocal(host) {
			http.Error(w, "cachesync listens on loopback and answers only to local names: open http://"+bound.String()+
				"/, or have your proxy send that Host header", http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func hostname(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

func isLocal(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
