package podlog

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// The end of a log is seldom its cause: a panic is followed by its stack, and a bad flag by the usage text.
// This file picks the few lines that a person would.

// LeftOut ends the lines of [Telling] if they were picked, and are not just the last of the log.
const LeftOut = "..."

// tellingLines is how many lines a message has room for.
const tellingLines = 3

var (
	// crashLine is how a runtime says that it ends the program: Go, controller-runtime, Java, Rust and Python, whose
	// exception follows its traceback.
	crashLine = regexp.MustCompile(`^(panic: |fatal error: |Exception in thread |Caused by: |[\w.]+(Error|Exception): )|Observed a panic|panicked at `)
	usageLine = regexp.MustCompile(`^(?i)usage( of \S+)?:`)
	// A level is klog's first letter, a key of JSON or logfmt, a column of its own as in zap's console, or the first word.
	fatalLine = levelPattern("F", "fatal|panic|dpanic|crit|critical|emerg")
	errorLine = levelPattern("E", "error|err|severe")
	// ownFrame is a place in a Go stack outside the runtime.
	ownFrame = regexp.MustCompile(`^\s+\S+\.go:\d+`)
)

func levelPattern(letter, words string) *regexp.Regexp {
	return regexp.MustCompile(`^` + letter + `\d{4} \d\d:|(?i:\b(level|severity|lvl)"?[=:] ?"?(` + words + `)\b|^(` + words + `)[: ]|\[(` + words + `)\]|\t(` + words +
		`)\t|^\S+( \S+)? (` + words + `):)|^.{0,60}\b(` + strings.ToUpper(words) + `)\b`)
}

// IsError reports whether a line of a log tells of an error or worse.
func IsError(line string) bool {
	return crashLine.MatchString(line) || fatalLine.MatchString(line) || errorLine.MatchString(line)
}

// Telling returns the lines of a log that best say why its program ended, or else its last ones.
func Telling(log string) []string {
	lines := slices.DeleteFunc(strings.Split(log, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	var telling []string
	for _, i := range pick(lines) {
		telling = append(telling, condensed(strings.TrimSpace(lines[i])))
	}
	if telling != nil {
		return append(telling, LeftOut)
	}
	for _, line := range lines[max(0, len(lines)-tellingLines):] {
		telling = append(telling, condensed(strings.TrimSpace(line)))
	}
	return telling
}

// pick returns the indexes of the telling lines in order, or nil if none stands out.
func pick(lines []string) []int {
	last := len(lines) - 1
	if i := lastMatch(lines, crashLine); i >= 0 && endsTheLog(lines[i+1:]) {
		if frame := slices.IndexFunc(lines[i:], isOwnFrame); frame > 0 {
			return []int{i, i + frame}
		}
		return []int{i}
	}
	// A usage text is full of words like "error".
	if usage := lastMatch(lines, usageLine); usage >= 0 {
		return []int{aroundUsage(lines, usage)}
	}
	i := lastMatch(lines, fatalLine)
	if i < 0 {
		i = max(lastMatch(lines, errorLine), lastMatch(lines, crashLine))
	}
	switch {
	case i < 0:
		return nil
	case i == last || isStack(lines[last]):
		return []int{i}
	}
	return []int{i, last} // the program went on, so its last words matter too
}

// aroundUsage returns the line that a usage text answers: an error just before it or at its end, or else the line before.
func aroundUsage(lines []string, usage int) int {
	from, last := max(0, usage-tellingLines), len(lines)-1
	if i := lastMatch(lines[from:usage], errorLine); i >= 0 {
		return from + i
	}
	if usage == 0 || !isStack(lines[last]) && IsError(lines[last]) {
		return last
	}
	return usage - 1
}

// endsTheLog reports whether what follows a crash is its stack, and not a program that has recovered.
func endsTheLog(rest []string) bool {
	wentOn := slices.ContainsFunc(rest, func(line string) bool { return fatalLine.MatchString(line) || errorLine.MatchString(line) })
	return !wentOn && (len(rest) <= tellingLines || slices.ContainsFunc(rest[len(rest)-tellingLines:], isStack))
}

func isStack(line string) bool { return strings.HasPrefix(line, "\t") || strings.HasPrefix(line, "  ") }

func isOwnFrame(line string) bool {
	return ownFrame.MatchString(line) && !strings.Contains(line, "runtime/")
}

func lastMatch(lines []string, pattern *regexp.Regexp) int {
	for i, line := range slices.Backward(lines) {
		if !isStack(line) && pattern.MatchString(line) {
			return i
		}
	}
	return -1
}

// condensed keeps the message and the error of a long line of JSON, where they may come after all else.
func condensed(line string) string {
	var entry struct{ Msg, Message, Error, Err string }
	if len(line) < 300 || json.Unmarshal([]byte(line), &entry) != nil || entry.Msg+entry.Message == "" {
		return line
	}
	return strings.TrimSuffix(cmp.Or(entry.Msg, entry.Message)+": "+cmp.Or(entry.Error, entry.Err), ": ")
}
