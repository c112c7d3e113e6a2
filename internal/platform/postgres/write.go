package postgres

import "context"

// Write is a statement that takes any number of rows. All that a transaction adds to it
// between two of its other statements go together, which costs far less than one at a time.
type Write[Row any] struct {
	run func(ctx context.Context, db Querier, rows []Row) error
}

// NewWrite makes a write, once for the whole program. It must not depend on the order in which other writes run.
func NewWrite[Row any](run func(ctx context.Context, db Querier, rows []Row) error) *Write[Row] {
	return &Write[Row]{run: run}
}

// Add has a row written before the transaction's next statement. A failure shows at that statement, or the commit.
func (w *Write[Row]) Add(tx *Tx, row Row) {
	for _, waiting := range tx.conn.gathered {
		if own, isOwn := waiting.(*gatheredRows[Row]); isOwn && own.write == w {
			own.rows = append(own.rows, row)
			return
		}
	}
	tx.conn.gathered = append(tx.conn.gathered, &gatheredRows[Row]{write: w, rows: []Row{row}})
}

type gathered interface {
	send(ctx context.Context, db Querier) error
}

type gatheredRows[Row any] struct {
	write *Write[Row]
	rows  []Row
}

func (g *gatheredRows[Row]) send(ctx context.Context, db Querier) error {
	return g.write.run(ctx, db, g.rows)
}

// queueGathered puts the gathered rows ahead of whatever statement follows.
func (p *pipeline) queueGathered(ctx context.Context) {
	all := p.gathered
	p.gathered = nil
	for _, rows := range all {
		if p.failed == nil {
			p.failed = rows.send(ctx, later{p})
		}
	}
}
