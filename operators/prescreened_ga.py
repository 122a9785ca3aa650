"""A GA for a slow model. A ridge regression picks the quarter of the children that it scores."""

from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from deapfs import FeatureSelector, algorithms, datasets, steps

model = make_pipeline(StandardScaler(), SVC())
toolbox = algorithms.ga()
toolbox.register("generation", steps.prescreen(toolbox.generation, Ridge(alpha=10), keep=0.25))

if __name__ == "__main__":
    data = datasets.load("wine")
    selector = FeatureSelector(model, algorithm=toolbox, cv=3, max_evals=60, random_state=0)
    selector.fit(data.X, data.y)
    print(f"best: {selector.support_.sum()} features, search score {selector.best_score_:.3f}")
