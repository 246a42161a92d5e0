# From a log of 69,659 purchases to segments by recency, frequency and money, in a database's table.
# It needs pip install 'covey[query,sqlite]'. The data's credit is in data/README.md.
input:
  path: data/cdnow.txt.xz
  query: |
    SELECT customer_id,
           $run_date - max(day) AS days_since,
           count(DISTINCT day) AS orders,
           sum(dollar_value) AS dollars
    FROM (SELECT *, strptime(date::TEXT, '%Y%m%d')::DATE AS day FROM input)
    WHERE day < $run_date
    GROUP BY customer_id
  id: customer_id
run_date: "1998-07-01"      # the log ends the day before. A nightly job has no such line
columns:
  days_since: interval
  orders: ratio             # on a log scale
  dollars: ratio
cluster: {algorithm: kmeans, n_clusters: 4}
checks: {min_rows: 20000, min_silhouette: 0.3}
output: ../out/cdnow
export:
  - {database: "sqlite:///../out/shop.db", table: segments, columns: [days_since, orders, dollars]}
