# RcppML's factorisation on one thread. It minimises squared error. `benchmarks.clusters` runs this file.
library(Matrix) # RcppML looks for it among the attached packages.
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
rank <- as.integer(arguments[2])
read_all <- function(name, type, size) {
  path <- file.path(folder, name)
  readBin(path, type, file.size(path) / size, size)
}

# It takes samples as columns, so the rows of D, compressed, are read as columns.
transposed <- sparseMatrix(
  i = read_all("indices", "integer", 4), p = read_all("offsets", "integer", 4), x = read_all("values", "double", 8),
  index1 = FALSE
)
RcppML::setRcppMLthreads(1)
taken <- system.time(fit <- RcppML::nmf(transposed, rank, seed = 1, verbose = FALSE))
writeBin(as.vector(fit$h * fit$d), file.path(folder, "courses"))
writeBin(as.vector(fit$w), file.path(folder, "weights"))
cat(taken[["user.self"]] + taken[["sys.self"]], "\n")
