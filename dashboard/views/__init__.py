"""HTML and charts that pages and reports share. They know nothing of Streamlit."""
