"""What people see: the Streamlit pages, the charts, the HTML report and the access gate."""
