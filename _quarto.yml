project:
  type: book
  output-dir: _book
  resources: [book/fonts/*]

bibliography: references.bib
link-citations: true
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
        - nbs/16_balance.ipynb
        - nbs/17_best.ipynb
        - nbs/18_linear.ipynb
        - nbs/19_trees.ipynb
        - nbs/20_leaves.ipynb
        - nbs/21_tree_tables.ipynb
        - nbs/22_deep_trees.ipynb
        - nbs/23_tree_paths.ipynb
    - part: "V. In practice"
      chapters:
        - nbs/24_explain.ipynb
        - nbs/25_plots.ipynb
        - nbs/26_patterns.ipynb
        - nbs/27_reasons.ipynb
        - nbs/28_report.ipynb
        - nbs/29_many_rows.ipynb
        - nbs/30_case_study.ipynb
        - nbs/31_misleads.ipynb
    - part: "Appendices: tables"
      chapters:
        - nbs/50_tables.ipynb
        - nbs/51_matching.ipynb
        - nbs/52_mixing.ipynb
        - nbs/53_selections.ipynb
        - nbs/54_display.ipynb
        - nbs/55_datasets.ipynb
        - nbs/56_game_files.ipynb
        - nbs/57_coalitions.ipynb
        - nbs/58_game_tables.ipynb
    - part: "Appendices: calling a model"
      chapters:
        - nbs/59_models.ipynb
        - nbs/59b_answers.ipynb
        - nbs/60_scales.ipynb
        - nbs/60b_booster_scales.ipynb
        - nbs/61_problem.ipynb
        - nbs/62_row_games.ipynb
        - nbs/63_stand_ins.ipynb
        - nbs/64_allotting.ipynb
        - nbs/65_pooling.ipynb
        - nbs/65b_rare.ipynb
        - nbs/66_choosing.ipynb
        - nbs/67_batches.ipynb
        - nbs/68_results.ipynb
        - nbs/69_black_box.ipynb
        - nbs/69b_repeats.ipynb
        - nbs/70_masked_job.ipynb
        - nbs/71_options.ipynb
    - part: "Appendices: reading trees"
      chapters:
        - nbs/72_read_sklearn.ipynb
        - nbs/73_read_xgboost.ipynb
        - nbs/74_read_lightgbm.ipynb
        - nbs/75_read_catboost.ipynb
        - nbs/76_pipelines.ipynb
        - nbs/76b_attribution.ipynb
        - nbs/77_compiling.ipynb
        - nbs/78_twigs.ipynb
        - nbs/79_tree_method.ipynb
    - part: "Appendices: plots and files"
      chapters:
        - nbs/80_wording.ipynb
        - nbs/81_look.ipynb
        - nbs/82_row_plots.ipynb
        - nbs/83_summary_plots.ipynb
        - nbs/84_effect_plot.ipynb
        - nbs/85_dendrogram.ipynb
        - nbs/86_plots_package.ipynb
        - nbs/87_report_page.ipynb
        - nbs/88_stored_columns.ipynb
        - nbs/89_file_format.ipynb
        - nbs/90_coming_from_shap.ipynb
    - part: "Appendices: running"
      chapters:
        - nbs/91_workers.ipynb
        - nbs/92_long_runs.ipynb
        - nbs/93_cluster.ipynb
        - nbs/94_demo.ipynb
        - nbs/95_command_line.ipynb
        - nbs/96_python_m.ipynb
        - nbs/97_package.ipynb
    - bibliography.qmd
  appendices:
    - notation.qmd
    - reference.qmd
    - limits.qmd
    - benchmarks.qmd
