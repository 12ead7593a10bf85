package config

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
)

var (
	lineOfError = regexp.MustCompile(`(?s)line (\d+): (.*)`)
	quotedText  = regexp.MustCompile("(?s) ?(`.*`|'[^']{2,}')")
)

// syntaxError rewords the library's error, less any of the file's text that it quotes.
func syntaxError(file string, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if parts := lineOfError.FindStringSubmatch(message); parts != nil {
		file, message = file+":"+parts[1], parts[2]
	}
	return fmt.Errorf(`%s: not valid YAML: %s; indent with spaces, set each key once, and put quotes around values that hold ": " or start with * { [ or &`,
		file, quotedText.ReplaceAllString(message, ""))
}

var unseenSpace = regexp.MustCompile(`(?m)^ *(\t|\x{a0})|^[^#\n]*:\x{a0}`)

// oddSpace points at what looks like a space and is none to YAML, as a paste from a web page leaves.
func oddSpace(file string, text []byte) error {
	at := unseenSpace.FindIndex(text)
	if at == nil {
		return nil
	}
	return fmt.Errorf("%s:%d: this line has a tab or a no-break space where YAML needs a plain space: type it again", file, 1+bytes.Count(text[:at[0]], []byte("\n")))
}
