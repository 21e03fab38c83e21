package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/kfrt/kfrt"
)

func (p *profile) note(remark kfrt.Remark) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remarks = append(p.remarks, remark)
}

// finding is the nodes of which one thing is said.
type finding struct {
	// Remark names the first of them.
	kfrt.Remark
	nodes int
	time  time.Duration
}

// findings groups the remarks, costliest first.
func (p *profile) findings() []*finding {
	var all []*finding
	for _, remark := range p.remarks {
		i := slices.IndexFunc(all, func(f *finding) bool { return f.Kind == remark.Kind && f.Op == remark.Op && f.Reason == remark.Reason })
		if i < 0 {
			i = len(all)
			all = append(all, &finding{Remark: remark})
		}
		all[i].nodes++
		if measured := p.nodes[nodeKey{remark.Node, remark.Op}]; measured != nil {
			all[i].time += measured.time
		}
	}
	slices.SortStableFunc(all, func(a, b *finding) int { return cmp.Compare(b.time, a.time) })
	return all
}

func (p *profile) printRemarks(w io.Writer, total time.Duration) error {
	out := newTable(w)
	out.row()
	findings := p.findings()
	if len(findings) == 0 {
		out.row("No shapes are lost, and nothing that could be fused or vectorised is left.")
		return out.Flush()
	}
	out.row(" share", "nodes", "left", "op", "first node", "why")
	for _, f := range findings {
		share := fmt.Sprintf("%5.1f%%", 100*float64(f.time)/float64(max(total, 1)))
		out.row(share, fmt.Sprintf("%5d", f.nodes), f.Kind, f.Op, shortName(f.Node), f.Reason)
	}
	return out.Flush()
}
