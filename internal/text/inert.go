package text

import (
	"regexp"
	"strings"
	"unicode"
)

// ansi matches CSI sequences, terminated string sequences such as OSC, and the short escapes.
var ansi = regexp.MustCompile(`(?:\x1b\[|\x{9b})[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\a\x1b\n]*(?:\a|\x1b\\)|\x1b[ -/]*[0-~]`)

// commands match, in two groups, text that some program would obey. A space between the groups disarms it.
// GitLab's section markers need a carriage return and an escape, which never get this far.
var commands = []struct {
	hint    string // spares most text the pattern
	pattern *regexp.Regexp
}{
	{"[[", regexp.MustCompile(`(?i)(\[)(\[ATTACHMENT\|)`)},
	{"##", regexp.MustCompile(`(?i)(##)((?:vso|teamcity)?\[)`)},
	{"::", regexp.MustCompile(`(?im)^([\t\p{Z}]*:)(:[a-z][\w-]*(?:[\t ]|::|$))`)},
	{"{{", regexp.MustCompile(`(\{\{)((?:/|bold|underline|red|orange|coral|magenta|cyan|blue|(?:dark-)?green|(?:light-)?(?:yellow|gray))\}\})`)},
}

// Block returns s as valid UTF-8 that XML can hold, with no escape sequence and no control character but tab
// and newline. JUnit attachment markers, CI workflow commands and Ginkgo colour tokens are disarmed by a space.
// Credentials are masked, as by [Mask]. Other text is unchanged, and so is text that Block returned.
// To cut text to length, use [Clip].
func Block(s string) string {
	return disarm(Mask(printable(s)))
}

// Line is [Block] on one line: line breaks at the ends are dropped, and each other run of them becomes a space.
func Line(s string) string {
	return oneLine(Mask(printable(s)))
}

// Path is [Line] for the path of a file, which masking would make useless.
func Path(s string) string {
	return oneLine(printable(s))
}

func oneLine(s string) string {
	lines := strings.FieldsFunc(s, func(r rune) bool { return r == '\n' })
	return disarm(strings.Join(lines, " "))
}

func printable(s string) string {
	s = strings.ToValidUTF8(s, "\ufffd")
	if strings.ContainsAny(s, "\x1b\u009b") {
		s = ansi.ReplaceAllString(s, "")
	}
	return strings.Map(func(r rune) rune {
		switch r {
		case '\n', '\t':
			return r
		case '\r', '\v', '\f', '\u0085', '\u2028', '\u2029':
			return '\n'
		case '\ufeff', '\ufffe', '\uffff':
			return -1
		}
		if unicode.IsControl(r) || reordersText(r) {
			return -1
		}
		return r
	}, strings.ReplaceAll(s, "\r\n", "\n"))
}

// reordersText reports whether r is a bidirectional embedding, override or isolate.
func reordersText(r rune) bool {
	return '\u202a' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069'
}

func disarm(s string) string {
	for _, command := range commands {
		if strings.Contains(s, command.hint) {
			s = command.pattern.ReplaceAllString(s, "$1 $2")
		}
	}
	return s
}
