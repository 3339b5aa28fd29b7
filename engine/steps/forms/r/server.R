# Answers requests about one plugin. Each comes in a file, announced by a line of input, and is answered likewise.
local({
  exchange <- commandArgs(trailingOnly = TRUE)[1]
  plugin <- NULL

  load_plugin <- function(request) {
    rm(list = ls(globalenv(), all.names = TRUE), envir = globalenv())
    plugin <<- new.env(parent = globalenv())
    statements <- parse(text = request$text, keep.source = FALSE, encoding = "UTF-8", srcfile = request$path)
    if (dir.exists(dirname(request$path))) {
      working <- setwd(dirname(request$path))
      on.exit(setwd(working))
    }
    suppressPackageStartupMessages({
      for (statement in statements) eval(statement, plugin)
      for (package in request$packages) requireNamespace(package, quietly = TRUE)
    })
    statements
  }

  is_call_to <- function(expression, names) {
    is.call(expression) && is.name(expression[[1]]) && as.character(expression[[1]]) %in% names
  }

  # The names, texts and packages in an expression. The name "*" says that it could ask for any.
  contents <- function(expression) {
    found <- list(names = character(), texts = character(), packages = character())
    add <- function(kind, value) found[[kind]] <<- c(found[[kind]], as.character(value))
    walk <- function(part) {
      if (is.name(part)) add("names", part)
      if (is.character(part)) add("texts", part[!is.na(part)])
      if (is_call_to(part, c("::", ":::", "library", "require", "requireNamespace")) && length(part) > 1) {
        add("packages", part[[2]])
      }
      if (is_call_to(part, c("do.call", "match.fun")) && length(part) > 1) {
        is_plain <- is.name(part[[2]]) && exists(as.character(part[[2]]), plugin, mode = "function")
        if (!is_plain && !is.character(part[[2]])) add("names", "*")
      }
      if (is_call_to(part, c("get", "get0", "mget", "eval", "evalq", "ls"))) add("names", "*")
      if (is.call(part) || is.pairlist(part)) for (inner in as.list(part)) if (!missing(inner)) walk(inner)
    }
    walk(expression)
    lapply(found, function(values) as.list(unique(values)))
  }

  # A method is called by the name of its generic.
  could_be_a_method <- function(name) {
    dots <- gregexpr(".", name, fixed = TRUE)[[1]]
    any(vapply(dots[dots > 1], function(dot) exists(substr(name, 1, dot - 1), plugin, mode = "function"), NA))
  }

  outline <- function(statements, folder) {
    do.call(c, lapply(statements, function(statement) {
      if (is_call_to(statement, "source") && is.character(statement[[2]])) {
        path <- Filter(file.exists, c(file.path(folder, statement[[2]]), statement[[2]]))[1]
        return(outline(parse(path, keep.source = FALSE), folder))
      }
      defines <- is_call_to(statement, c("<-", "=")) && is.name(statement[[2]])
      name <- if (defines) as.character(statement[[2]]) else ""
      is_function <- defines && is_call_to(statement[[3]], "function")
      is_literal <- defines && all(all.names(statement[[3]]) %in% c("c", "list", "-", ":"))
      text <- paste(deparse(statement, control = c("keepInteger", "keepNA", "hexNumeric")), collapse = "\n")
      is_optional <- (is_function && !could_be_a_method(name)) || is_literal
      list(c(list(name = name, text = text, is_optional = is_optional), contents(statement)))
    }))
  }

  # Each default is a value if it is written as one, and else its text.
  signature <- function(defined) {
    lapply(as.list(formals(defined)), function(default) {
      if (is.name(default) && !nzchar(default)) return(list(kind = "none"))
      is_value <- length(setdiff(all.names(default), "-")) == 0
      if (is_value) list(kind = "value", value = eval(default)) else list(kind = "text", value = deparse1(default))
    })
  }

  describe <- function(request) {
    items <- outline(load_plugin(request), dirname(request$path))
    defined <- Filter(is.function, c(as.list(plugin), as.list(globalenv())))
    packages <- unique(unlist(lapply(items, `[[`, "packages")))
    version <- function(package) tryCatch(format(utils::packageVersion(package)), error = function(error) "absent")
    versions <- c(list(R = R.version.string), sapply(packages, version, simplify = FALSE))
    list(items = items, functions = lapply(defined[!duplicated(names(defined))], signature), versions = versions)
  }

  packed <- function(value) serialize(value, NULL, xdr = FALSE, version = 2)

  as_data <- function(result) {
    if (!is.list(result) || is.null(names(result)) || !all(nzchar(names(result)))) {
      stop("a model must return its data by name, as in list(x = x, y = y)")
    }
    lapply(result, packed)
  }

  call_each <- function(request) {
    step <- get(request$name, plugin)
    count <- ncol(request$seeds)
    results <- vector("list", count)
    troubles <- list()
    note <- function(condition, kind) {
      troubles[[length(troubles) + 1]] <<- list(at = i, kind = kind, text = enc2utf8(paste(conditionMessage(condition), collapse = " ")))
    }
    muffle <- function(kind, restart) function(condition) {
      if (!inherits(condition, "packageStartupMessage")) note(condition, kind)
      tryInvokeRestart(restart)
    }
    beacon <- if (nzchar(request$beacon)) file(request$beacon, "r+b")
    on.exit(if (!is.null(beacon)) close(beacon))
    rewind <- function() seek.connection(beacon, request$beacon_offset, rw = "write") # which also flushes
    if (!is.null(beacon)) rewind()
    arguments <- request$constants
    columns <- request$columns
    session <- globalenv()
    deadline <- unclass(Sys.time()) + request$seconds_left
    i <- 0L
    while (i < count) {
      # Setting up the handlers costs more than many a step, so it is done again only after an error.
      tryCatch(withCallingHandlers(
        while (i < count) {
          if (i > 0L && unclass(Sys.time()) > deadline) {
            count <- i
            break
          }
          i <- i + 1L
          if (!is.null(beacon)) {
            writeBin(request$replicates[(8L * i - 7L):(8L * i)], beacon)
            rewind()
          }
          for (name in names(columns)) arguments[name] <- list(unserialize(columns[[name]][[i]]))
          session$.Random.seed <- request$seeds[, i]
          result <- do.call(step, arguments, quote = TRUE)
          results[[i]] <- if (request$is_estimator) packed(result) else as_data(result)
        },
        warning = muffle("warning", "muffleWarning"),
        message = muffle("message", "muffleMessage")
      ), error = function(error) note(error, if (inherits(error, "packageNotFoundError")) "package" else "error"))
    }
    list(results = results[seq_len(count)], troubles = troubles)
  }

  handlers <- list(describe = describe, call = call_each, load = function(request) length(load_plugin(request)))
  input <- file("stdin", "r")
  while (length(token <- readLines(input, 1))) {
    request <- unserialize(readBin(exchange, "raw", file.size(exchange)))
    answer <- tryCatch(
      list(value = handlers[[request$kind]](request)),
      error = function(error) list(error = enc2utf8(conditionMessage(error)))
    )
    writeBin(packed(answer), exchange)
    while (sink.number()) sink()
    cat(token, "\n", sep = "")
    flush(stdout())
  }
}, new.env(parent = baseenv()))
