package stringops

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
)

func newRegexReplace(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var isGlobal bool
	if err := c.GetAttr("replace_global", &isGlobal); err != nil {
		return nil, err
	}
	return newRegexKernel(c, func(source regexSource) (fallback.ComputeFunc, error) {
		pattern, err := regexp.Compile(source.pattern)
		if err != nil {
			return nil, badPattern(source.pattern, err)
		}
		r := &replacer{pattern: pattern, class: characterClassOf(source.pattern), matches: 1}
		if isGlobal {
			r.matches = -1
		}
		// Like RE2, replace nothing if the rewrite names a group that there is not. A bad escape ends it.
		var isWhole bool
		r.rewrite, isWhole = parseRewrite(source.rewrite)
		if !isWhole && !isGlobal || slices.ContainsFunc(r.rewrite, func(p rewritePart) bool { return p.group > pattern.NumSubexp() }) {
			r.matches = 0
		}
		return func(ctx *fallback.OpKernelContext) error {
			return rewriteStrings(ctx, func(dst []byte, s string) ([]byte, error) { return r.appendReplaced(ctx, dst, s) })
		}, nil
	})
}

// rewritePart is literal text and then, unless its number is negative, a group of the match.
type rewritePart struct {
	text  string
	group int
}

// parseRewrite reads \0 to \9 as groups and \\ as a backslash. It stops at any other escape.
func parseRewrite(rewrite string) (parts []rewritePart, isWhole bool) {
	for rewrite != "" {
		text, rest, isEscaped := strings.Cut(rewrite, `\`)
		switch {
		case strings.HasPrefix(rest, `\`):
			parts = append(parts, rewritePart{text + `\`, -1})
		case rest != "" && rest[0]-'0' <= 9:
			parts = append(parts, rewritePart{text, int(rest[0] - '0')})
		default:
			return append(parts, rewritePart{text, -1}), !isEscaped
		}
		rewrite = rest[1:]
	}
	return parts, true
}

type replacer struct {
	pattern *regexp.Regexp
	// class, unless nil, finds the same matches as pattern, faster.
	class   *characterClass
	rewrite []rewritePart
	// matches is how many to replace in a string, or -1 for all.
	matches int
}

func (r *replacer) appendReplaced(ctx *fallback.OpKernelContext, dst []byte, s string) ([]byte, error) {
	copied, limit := 0, ctx.Limits().TensorBytes
	replace := func(match []int) bool {
		dst = append(dst, s[copied:match[0]]...)
		copied = match[1]
		for _, part := range r.rewrite {
			dst = append(dst, part.text...)
			if part.group >= 0 && match[2*part.group] >= 0 && len(dst) <= limit {
				dst = append(dst, s[match[2*part.group]:match[2*part.group+1]]...)
			}
		}
		return len(dst) <= limit
	}
	if r.class != nil {
		for found := 0; found != r.matches; found++ {
			if start, end := r.class.find(s, copied); start == end || !replace([]int{start, end}) {
				break
			}
		}
	} else {
		for _, match := range r.pattern.FindAllStringSubmatchIndex(s, r.matches) {
			if !replace(match) {
				break
			}
		}
	}
	return append(dst, s[copied:]...), textkit.CheckSize(ctx, len(dst))
}

// characterClass is a pattern such as [[:punct:]] or \s+. Most cleaning of text uses such patterns, and a
// table finds them many times faster than a general engine.
type characterClass struct {
	ascii [utf8.RuneSelf]bool
	// ranges holds the first and last character of each range, in order.
	ranges  []rune
	repeats bool
}

// characterClassOf returns nil for a pattern of any other form.
func characterClassOf(pattern string) *characterClass {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil
	}
	class := &characterClass{repeats: parsed.Op == syntax.OpPlus && parsed.Flags&syntax.NonGreedy == 0}
	if class.repeats {
		parsed = parsed.Sub[0]
	}
	switch {
	case parsed.Op == syntax.OpCharClass:
		class.ranges = parsed.Rune
	case parsed.Op == syntax.OpLiteral && len(parsed.Rune) == 1 && parsed.Flags&syntax.FoldCase == 0:
		class.ranges = []rune{parsed.Rune[0], parsed.Rune[0]}
	default:
		return nil
	}
	for r := range class.ascii {
		class.ascii[r] = class.has(rune(r))
	}
	return class
}

func (c *characterClass) has(r rune) bool {
	i, isEdge := slices.BinarySearch(c.ranges, r)
	return isEdge || i%2 == 1
}

// find returns the first match at or after from, which is empty if there is none.
func (c *characterClass) find(s string, from int) (start, end int) {
	for start, end = from, from; end < len(s); {
		var isMember bool
		size := 1
		if s[end] < utf8.RuneSelf {
			isMember = c.ascii[s[end]]
		} else {
			var r rune
			r, size = utf8.DecodeRuneInString(s[end:])
			isMember = size > 1 && c.has(r)
		}
		switch {
		case isMember && !c.repeats:
			return start, end + size
		case isMember:
			end += size
		case start < end:
			return start, end
		default:
			start, end = end+size, end+size
		}
	}
	return start, end
}
