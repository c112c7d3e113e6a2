package postgres

// DeleteInBatches repeats a deletion of at most limit rows until it finds fewer, which keeps each transaction short.
func DeleteInBatches(deleteSome func(limit int32) (deleted int64, err error)) (total int64, err error) {
	const limit = 5000
	for {
		deleted, err := deleteSome(limit)
		total += deleted
		if err != nil || deleted < limit {
			return total, err
		}
	}
}
