# Groups of neighbours, with no k given. It is meant for wide rows: embeddings, images and text.
input: {path: data/tickets.csv, id: ticket_id}
columns: {body: text}
cluster: {algorithm: leiden, metric: cosine}
checks: {min_modularity: 0.5}
output: ../out/leiden
