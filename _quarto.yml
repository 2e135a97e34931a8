project:
  type: book
  output-dir: _book
  resources: [book/fonts/*]

bibliography: references.bib
lang: en-GB
language:
  section-title-appendices: Look it up
  toc-title-document: On this page
ipynb-filters: [tools/notebook_filter.py]
execute:
  # The notebooks carry their outputs; `make refresh` renews them.
  enabled: false

format:
  html:
    # No web fonts and no MathJax: the book must read offline.
    theme: [default, book/theme.scss]
    css: book/fonts.css
    html-math-method: mathml
    highlight-style: github
    code-copy: hover
    include-after-body: book/page.html
    toc-depth: 2
    number-depth: 2
    grid:
      sidebar-width: 260px
      body-width: 840px
      margin-width: 170px

book:
  title: shapbook
  subtitle: Shapley and SHAP values, from a table of profits to the library that you install
  search: true
  page-navigation: true
  sidebar:
    collapse-level: 1
  # From here on, `make export` writes this file from the notebooks in nbs/.
  chapters:
    - index.qmd
    - part: "I. Fair shares"
      chapters:
        - nbs/01_games.ipynb
        - nbs/02_axioms.ipynb
        - nbs/03_exact.ipynb
        - nbs/04_sampling.ipynb
    - part: "II. Predictions"
      chapters:
        - nbs/05_shap_values.ipynb
        - nbs/06_background.ipynb
        - nbs/07_dependent.ipynb
        - nbs/08_linked.ipynb
        - nbs/09_gaussian.ipynb
    - part: "III. Groups"
      chapters:
        - nbs/10_groups.ipynb
        - nbs/11_clustering.ipynb
        - nbs/12_owen.ipynb
    - part: "IV. Making it fast"
      chapters:
        - nbs/13_any_model.ipynb
        - nbs/14_permutation.ipynb
        - nbs/15_kernel.ipynb
        - nbs/16_best.ipynb
        - nbs/17_linear.ipynb
        - nbs/18_trees.ipynb
        - nbs/19_leaves.ipynb
        - nbs/20_tree_paths.ipynb
        - nbs/21_probabilities.ipynb
    - part: "V. In practice"
      chapters:
        - nbs/22_explain.ipynb
        - nbs/23_plots.ipynb
        - nbs/24_patterns.ipynb
        - nbs/25_reasons.ipynb
        - nbs/26_report.ipynb
        - nbs/27_many_rows.ipynb
        - nbs/28_case_study.ipynb
        - nbs/29_misleads.ipynb
        - nbs/30_neighbours.ipynb
        - nbs/31_from_shap.ipynb
    - part: "VI. Further questions"
      chapters:
        - nbs/32_interactions.ipynb
        - nbs/33_errors.ipynb
        - nbs/34_differences.ipynb
        - nbs/35_text.ipynb
        - nbs/36_images.ipynb
    - part: nbs/inside/index.ipynb
      chapters:
        - nbs/inside/cli.ipynb
        - nbs/inside/common.ipynb
        - nbs/inside/datasets.ipynb
        - nbs/inside/demo.ipynb
        - nbs/inside/engine.ipynb
        - nbs/inside/explanation.ipynb
        - nbs/inside/face.ipynb
        - nbs/inside/glance.ipynb
        - nbs/inside/idioms.ipynb
        - nbs/inside/interactions.ipynb
        - nbs/inside/limits.ipynb
        - nbs/inside/main.ipynb
        - nbs/inside/messages.ipynb
        - nbs/inside/migration.ipynb
        - nbs/inside/options.ipynb
        - nbs/inside/questions.ipynb
        - nbs/inside/wholes.ipynb
    - part: nbs/inside/games/index.ipynb
      chapters:
        - nbs/inside/games/cells.ipynb
        - nbs/inside/games/coalitions.ipynb
        - nbs/inside/games/decoding.ipynb
        - nbs/inside/games/files.ipynb
        - nbs/inside/games/layout.ipynb
    - nbs/inside/grouping/index.ipynb
    - part: nbs/inside/inputs/index.ipynb
      chapters:
        - nbs/inside/inputs/channels.ipynb
        - nbs/inside/inputs/columns.ipynb
        - nbs/inside/inputs/frames.ipynb
        - nbs/inside/inputs/images.ipynb
        - nbs/inside/inputs/labels.ipynb
        - nbs/inside/inputs/matching.ipynb
        - nbs/inside/inputs/mixing.ipynb
        - nbs/inside/inputs/pieces.ipynb
        - nbs/inside/inputs/selection.ipynb
        - nbs/inside/inputs/sparse.ipynb
        - nbs/inside/inputs/texts.ipynb
    - part: nbs/inside/masking/index.ipynb
      chapters:
        - nbs/inside/masking/draws.ipynb
        - nbs/inside/masking/noise.ipynb
    - part: nbs/inside/methods/index.ipynb
      chapters:
        - nbs/inside/methods/ambiguity.ipynb
        - nbs/inside/methods/batching.ipynb
        - nbs/inside/methods/black_box.ipynb
        - nbs/inside/methods/choice.ipynb
        - nbs/inside/methods/costly.ipynb
        - nbs/inside/methods/covering.ipynb
        - nbs/inside/methods/effort.ipynb
        - nbs/inside/methods/every_pair.ipynb
        - nbs/inside/methods/jumps.ipynb
        - nbs/inside/methods/linear.ipynb
        - nbs/inside/methods/lining_up.ipynb
        - nbs/inside/methods/map_check.ipynb
        - nbs/inside/methods/masked.ipynb
        - nbs/inside/methods/other_kinds.ipynb
        - nbs/inside/methods/pacing.ipynb
        - nbs/inside/methods/paired.ipynb
        - nbs/inside/methods/parts.ipynb
        - nbs/inside/methods/premixed.ipynb
        - nbs/inside/methods/problem.ipynb
        - nbs/inside/methods/reading.ipynb
        - nbs/inside/methods/repeats.ipynb
        - nbs/inside/methods/row_wise.ipynb
        - nbs/inside/methods/sparse.ipynb
        - nbs/inside/methods/target_order.ipynb
        - nbs/inside/methods/targets.ipynb
        - nbs/inside/methods/tree.ipynb
        - nbs/inside/methods/trial.ipynb
        - nbs/inside/methods/unknown_steps.ipynb
    - part: nbs/inside/models/index.ipynb
      chapters:
        - nbs/inside/models/catboost_adapter.ipynb
        - nbs/inside/models/class_labels.ipynb
        - nbs/inside/models/committees.ipynb
        - nbs/inside/models/ensemble.ipynb
        - nbs/inside/models/held_networks.ipynb
        - nbs/inside/models/input_forms.ipynb
        - nbs/inside/models/labelled.ipynb
        - nbs/inside/models/lightgbm_adapter.ipynb
        - nbs/inside/models/mlflow_adapter.ipynb
        - nbs/inside/models/network_state.ipynb
        - nbs/inside/models/pipeline_calls.ipynb
        - nbs/inside/models/pipelines.ipynb
        - nbs/inside/models/predicted_class.ipynb
        - nbs/inside/models/predictor.ipynb
        - nbs/inside/models/projections.ipynb
        - nbs/inside/models/scales.ipynb
        - nbs/inside/models/sklearn_adapter.ipynb
        - nbs/inside/models/snapshot.ipynb
        - nbs/inside/models/statsmodels_adapter.ipynb
        - nbs/inside/models/statsmodels_classes.ipynb
        - nbs/inside/models/tokens.ipynb
        - nbs/inside/models/torch_adapter.ipynb
        - nbs/inside/models/torch_batches.ipynb
        - nbs/inside/models/torch_probes.ipynb
        - nbs/inside/models/transformers_adapter.ipynb
        - nbs/inside/models/trial_calls.ipynb
        - nbs/inside/models/wrappers.ipynb
        - nbs/inside/models/xgboost_adapter.ipynb
    - part: nbs/inside/plots/index.ipynb
      chapters:
        - nbs/inside/plots/bars.ipynb
        - nbs/inside/plots/clusters.ipynb
        - nbs/inside/plots/effect.ipynb
        - nbs/inside/plots/fonts.ipynb
        - nbs/inside/plots/lines.ipynb
        - nbs/inside/plots/one_row.ipynb
        - nbs/inside/plots/pairs.ipynb
        - nbs/inside/plots/picture.ipynb
        - nbs/inside/plots/prose.ipynb
        - nbs/inside/plots/style.ipynb
        - nbs/inside/plots/summary.ipynb
        - nbs/inside/plots/tails.ipynb
        - nbs/inside/plots/wording.ipynb
    - part: nbs/inside/running/index.ipynb
      chapters:
        - nbs/inside/running/cluster.ipynb
        - nbs/inside/running/forecast.ipynb
        - nbs/inside/running/memory.ipynb
        - nbs/inside/running/progress.ipynb
        - nbs/inside/running/results.ipynb
        - nbs/inside/running/wholes.ipynb
        - nbs/inside/running/workers.ipynb
    - part: nbs/inside/sharing/index.ipynb
      chapters:
        - nbs/inside/sharing/chances.ipynb
        - nbs/inside/sharing/choosing.ipynb
        - nbs/inside/sharing/columns.ipynb
        - nbs/inside/sharing/mixed_table.ipynb
        - nbs/inside/sharing/packing.ipynb
        - nbs/inside/sharing/page.ipynb
        - nbs/inside/sharing/shap_bridge.ipynb
        - nbs/inside/sharing/storage.ipynb
    - part: nbs/inside/solvers/index.ipynb
      chapters:
        - nbs/inside/solvers/balance.ipynb
        - nbs/inside/solvers/batches.ipynb
        - nbs/inside/solvers/budget.ipynb
        - nbs/inside/solvers/cells.ipynb
        - nbs/inside/solvers/control_variates.ipynb
        - nbs/inside/solvers/designs.ipynb
        - nbs/inside/solvers/even_walks.ipynb
        - nbs/inside/solvers/exact.ipynb
        - nbs/inside/solvers/kriging.ipynb
        - nbs/inside/solvers/narrow.ipynb
        - nbs/inside/solvers/nested.ipynb
        - nbs/inside/solvers/pair_fit.ipynb
        - nbs/inside/solvers/pairs.ipynb
        - nbs/inside/solvers/pooling.ipynb
        - nbs/inside/solvers/rare.ipynb
        - nbs/inside/solvers/round_table.ipynb
    - part: nbs/inside/teaching/index.ipynb
      chapters:
        - nbs/inside/teaching/checks.ipynb
        - nbs/inside/teaching/stored.ipynb
        - nbs/inside/teaching/toys.ipynb
    - part: nbs/inside/trees/index.ipynb
      chapters:
        - nbs/inside/trees/compiling.ipynb
        - nbs/inside/trees/cutting.ipynb
        - nbs/inside/trees/deep.ipynb
        - nbs/inside/trees/leaf_pairs.ipynb
        - nbs/inside/trees/looking_up.ipynb
        - nbs/inside/trees/paths.ipynb
        - nbs/inside/trees/paying.ipynb
        - nbs/inside/trees/reaching.ipynb
        - nbs/inside/trees/shallow.ipynb
        - nbs/inside/trees/striding.ipynb
        - nbs/inside/trees/tabling.ipynb
        - nbs/inside/trees/walking.ipynb
        - nbs/inside/trees/worths.ipynb
    - bibliography.qmd
  appendices:
    - notation.qmd
    - reference.qmd
    - limits.qmd
    - benchmarks.qmd
